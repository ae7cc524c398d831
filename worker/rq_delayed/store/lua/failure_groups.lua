#!lua flags=no-writes
-- Reads a queue's groups of failures.
-- args: queue.
-- Returns {the failed jobs, the index's entries, the latest failures that it lacks, groups}. A group is {its id,
-- its record, its size, its latest job, when that failed, that job's entry}.
--#use unindexed

local queue, groups = args.queue, {}
local failed, index = rq .. 'failed:' .. queue, dq .. 'failures:' .. queue
local records = try('HGETALL', dq .. 'failure-groups:' .. queue) or {}
for i = 1, #records, 2 do
  local members = dq .. 'failure-group:' .. records[i] .. ':' .. queue
  local id, time = unpack(try('ZRANGE', members, -1, -1, 'WITHSCORES') or {})
  if id then
    groups[#groups + 1] = {records[i], records[i + 1], call('ZCARD', members), id, time, try('HGET', index, id) or ''}
  end
end
return {try('ZCARD', failed) or 0, try('HLEN', index) or 0, count_unindexed(queue), groups}
