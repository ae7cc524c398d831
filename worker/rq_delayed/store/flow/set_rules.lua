#!lua flags=allow-oom
-- A person's change of a queue's rules.
-- args: queue, and one of
--   pause    seconds, or true for until it is resumed
--   resume   which also ends what snoozes hold
--   limits   those to set, where false lifts one; with `key`, that key's own
--   clear    all limits that were set by hand; with `key`, that key's own; with `only`, just the limit so named
-- Resuming and clearing also end what a resource has set whose timers are gone. One that returns sets it again.
local flows = require('flow.flow')

for key, wanted in pairs({
  [dq .. 'flow:' .. args.queue] = 'hash',
  [flows.ALL] = 'set',
  [dq .. 'key-limits:' .. args.queue] = 'hash',
}) do
  if not fits(key, wanted) then return refusal(key) end
end
local flow = flows.load(args.queue)

local function with_limits(stored)
  for name, value in pairs(args.limits) do
    stored[name] = value
  end
  return cjson.encode(stored)
end

local function keep_of_abandoned(is_kept)
  local owner = call('HGET', flow.key, 'owner')
  if not owner or call('EXISTS', dq .. 'rules-lead:' .. owner) == 1 then return end
  local kept = {}
  for name, value in pairs(flow.resource) do
    kept[name] = is_kept(name) and value or nil
  end
  if next(kept) then return call('HSET', flow.key, 'resource', cjson.encode(kept)) end
  call('HDEL', flow.key, 'resource', 'owner')
end

if args.pause then
  call(
    'HSET',
    flow.key,
    'paused_until',
    flows.whole(args.pause == true and math.huge or flows.CLOCK + args.pause * 1e6)
  )
elseif args.resume then
  call('HDEL', flow.key, 'paused_until')
  require('flow.holds').remove_all(flow)
  keep_of_abandoned(function(name) return name ~= 'paused' end)
elseif args.limits and args.key then
  call('HSET', flow.key_limits, args.key, with_limits(flows.decode(call('HGET', flow.key_limits, args.key))))
elseif args.limits then
  call('HSET', flow.key, 'hand', with_limits(flow.hand))
elseif args.only then
  local hash, field = flow.key, 'hand'
  if args.key then
    hash, field = flow.key_limits, args.key
  end
  local stored = flows.decode(call('HGET', hash, field))
  stored[args.only] = nil
  if next(stored) then
    call('HSET', hash, field, cjson.encode(stored))
  else
    call('HDEL', hash, field)
  end
elseif args.key then
  call('HDEL', flow.key_limits, args.key)
else
  call('HDEL', flow.key, 'hand')
  call('UNLINK', flow.key_limits)
  keep_of_abandoned(function(name) return name == 'paused' end)
end
if call('EXISTS', flow.key_limits) == 1 then
  call('HSET', flow.key, 'own_limits', 1)
else
  call('HDEL', flow.key, 'own_limits')
end
if args.pause or args.limits then try('SADD', rq .. 'queues', flow.list) end -- for `info`, before its first job
require('flow.rule_changes').begin(flow, args.key)
return { is_paused_by_resource = flow.resource.paused }
