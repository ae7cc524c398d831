#!lua
-- Puts scheduled jobs on their queue ahead of their time.
-- args: queue, ids, marks (optional).
-- Returns how many it moved.
--#use enqueue selection

local scheduled, list = rq .. 'scheduled:' .. args.queue, rq .. 'queue:' .. args.queue
if not holds(scheduled, 'zset') then return refusal(scheduled) end
if not holds(list, 'list') then return refusal(list) end

local moved = 0
for i, id in ipairs(args.ids) do
  if is_as_selected(i) and call('ZSCORE', scheduled, id) then
    local result = enqueue(args.queue, id)
    if result ~= 'blocked' then call('ZREM', scheduled, id) end
    if result == 'queued' then moved = moved + 1 end
  end
end
flush()
return moved
