#!lua flags=allow-oom
-- Copies a resource's rules to its queues' flows, unless a live timer of that resource has newer ones.
--   rules-lead:<group>   hash: generation and digest of the rules in force. It expires with its last timer.
-- args: group, generation, digest, rules (JSON by queue), queues (that the timer serves),
--       is_thorough (look at the flows, though the digest is the same), cursor (over them, from the last step).
-- Returns the queues whose rules another resource has set first, and a cursor if there is a further step.
-- Invariant: rules outlive their timers, and hold for as long as their resource's workers serve the queue.
local LEAD_SECONDS, STEADY_SECONDS = 5, 10

local lead = dq .. 'rules-lead:' .. args.group
local generation, digest = unpack(call('HMGET', lead, 'generation', 'digest'))
if digest and digest ~= args.digest and tonumber(generation) >= args.generation then return end
if digest ~= args.digest or tonumber(generation) < args.generation then
  call('HSET', lead, 'generation', args.generation, 'digest', args.digest)
end
call('EXPIRE', lead, LEAD_SECONDS)
if digest == args.digest and not (args.is_thorough or args.cursor) then return end

local flows, changes = require('flow.flow'), require('flow.rule_changes')
-- After an outage of Redis, every resource's lead has expired.
local is_steady = now - (tonumber(try('HGET', dq .. 'state', 'steady_since')) or now) >= STEADY_SECONDS
local serves, to_check, contested = {}, {}, {}
local cursor, with_flows = unpack(try('SSCAN', flows.ALL, args.cursor or 0, 'COUNT', 100) or { '0', NONE })
for _, queue in ipairs(args.queues) do
  serves[queue] = true
end
for _, queue in ipairs(with_flows) do
  to_check[queue] = true
end
for queue in pairs(args.cursor and NONE or args.rules) do
  to_check[queue] = true
end

-- An edit that drops a queue with its rules reaches the timer before the outgoing pods have stopped.
local function has_outgoing_workers(queue)
  for _, lease in ipairs(serves[queue] and NONE or require('leases.workers').serving(queue)) do
    if lease.resource == args.group then return true end
  end
end

local function sync(queue, wanted, stored, owner)
  local is_ours = not owner or owner == args.group
  local is_abandoned = not is_ours and call('EXISTS', dq .. 'rules-lead:' .. owner) == 0
  if wanted and not (is_ours or is_abandoned) then
    if wanted ~= stored then contested[#contested + 1] = queue end
  elseif wanted and (wanted ~= stored or owner ~= args.group) then
    local flow = flows.load(queue)
    call('HSET', flow.key, 'resource', wanted, 'owner', args.group)
    changes.begin(flow)
  elseif
    stored
    and not wanted
    and (is_ours and not has_outgoing_workers(queue) or is_abandoned and is_steady and serves[queue])
  then
    local flow = flows.load(queue)
    call('HDEL', flow.key, 'resource', 'owner')
    changes.begin(flow)
  end
end

for queue in pairs(to_check) do
  local stored = try('HMGET', dq .. 'flow:' .. queue, 'resource', 'owner')
  if stored then sync(queue, args.rules[queue], stored[1], stored[2]) end
end
return { contested = contested, cursor = cursor ~= '0' and cursor }
