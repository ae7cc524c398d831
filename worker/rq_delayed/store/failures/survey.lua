#!lua flags=no-writes
-- Compares each queue's failed registry with its index, by their sizes and their latest jobs.
-- args: queues.
-- Returns the queues that have failures, and those of them whose index needs mending.
local found, behind, is_seen = {}, {}, {}
for _, prefix in ipairs({ rq .. 'failed:', dq .. 'failures:', require('failures.replaced').key('') }) do
  for _, queue in ipairs(queues_with(prefix, args.queues)) do
    local failed = rq .. 'failed:' .. queue
    local listed = not is_seen[queue] and try('ZCARD', failed)
    local indexed = listed and try('HLEN', dq .. 'failures:' .. queue)
    is_seen[queue] = true
    if indexed and listed + indexed + call('EXISTS', require('failures.replaced').key(queue)) > 0 then
      found[#found + 1] = queue
      if
        listed ~= indexed
        or call('ZCOUNT', failed, 0, second) > 0
        or require('failures.index').count_unindexed(queue) > 0
      then
        behind[#behind + 1] = queue
      end
    end
  end
end
return { queues = found, behind = behind }
