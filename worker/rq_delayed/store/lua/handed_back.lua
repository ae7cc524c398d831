#!lua flags=no-writes
-- Reads which jobs keep being handed back with no progress.
-- args: queues, most (to list of each).
-- Returns {queue, how many such jobs it has, {id, its hand-backs in vain}...} for each queue that may have any.
--#use progress

local found = {}
for _, queue in ipairs(with_key(REPORTED, args.queues)) do
  local row = {queue, try('ZCARD', REPORTED .. queue) or 0}
  local worst = row[2] > 0 and call('ZREVRANGE', REPORTED .. queue, 0, args.most - 1, 'WITHSCORES') or {}
  for i = 1, #worst, 2 do
    if is_current(rq .. 'job:' .. worst[i]) then
      row[#row + 1] = {worst[i], tonumber(worst[i + 1])}
    else
      row[2] = row[2] - 1 -- it was canceled or deleted, and a timer is about to drop it
    end
  end
  found[#found + 1] = row
end
return found
