#!lua flags=allow-oom
-- A step in moving a queue's jobs from its lanes to RQ's list, where stock workers find them.
-- args: queue, only_for_stock (only if it has no other workers).
local queue = args.queue

if args.only_for_stock and not require('leases.workers').has_only_stock(queue) then return end
for key, wanted in pairs({
  [dq .. 'flow:' .. queue] = 'hash',
  [rq .. 'queue:' .. queue] = 'list',
  [dq .. 'turns:' .. queue] = 'zset',
}) do
  if not fits(key, wanted) then return refusal(key) end
end
local flow = require('flow.flow').load(queue)
local moved = require('flow.lanes').return_to_list(flow, 200)
if bad_keys[1] and moved == 0 then return refusal(bad_keys[1]) end
flow.is_keyed = false -- or a timer would sort them again. A claim that meets a key sets it anew
call('HDEL', flow.key, 'keyed')
return { moved = moved, has_more = call('EXISTS', flow.turns) == 1 }
