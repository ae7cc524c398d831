#!lua flags=allow-oom
-- Takes a step in moving a queue's jobs from its lanes to RQ's list, where stock workers find them.
-- args: queue, only_if_stranded (none of its workers knows lanes).
-- Returns {how many it moved, how many entries are left}.
--#use lanes servers

if args.only_if_stranded and not is_served_only_without_lanes(args.queue) then return {0, 0} end
local flow = load_flow(args.queue)
if not flow then return refusal(dq .. 'flow:' .. args.queue) end
for key, wanted in pairs({[flow.list] = 'list', [flow.turns] = 'zset'}) do
  if not holds(key, wanted) then return refusal(key) end
end
local returned = return_to_list(flow, 400)
if #bad_keys > 0 and returned == 0 then return refusal(bad_keys[1]) end
local left = call('ZCARD', flow.turns) > 0 and math.max(1, flow.sorted) or 0
flow.is_keyed = false -- or a timer would sort them again. A claim that meets a key sets it anew
call('HDEL', flow.key, 'keyed')
save_flow(flow)
flush()
return {returned, left}
