#!lua flags=no-writes
-- Compares each queue's failed registry with its index, by their sizes and their latest jobs.
-- args: queues.
-- Returns {queue, 1 if the index needs mending} for each queue that has either.
--#use unindexed

local found, is_seen = {}, {}
for _, prefix in ipairs({rq .. 'failed:', dq .. 'failures:'}) do
  for _, queue in ipairs(with_key(prefix, args.queues)) do
    local failed = rq .. 'failed:' .. queue
    local listed = not is_seen[queue] and try('ZCARD', failed)
    local indexed = listed and try('HLEN', dq .. 'failures:' .. queue)
    is_seen[queue] = true
    if indexed and listed + indexed > 0 then
      local is_behind = listed ~= indexed or call('ZCOUNT', failed, 0, second) > 0 or count_unindexed(queue) > 0
      found[#found + 1] = {queue, is_behind and 1 or 0}
    end
  end
end
return found
