#!lua
-- Indexes failures that a timer has read.
-- args: queue, failures: {id, the job's ended_at as it was read, that as a number, version, `Failure`} for each.
-- Returns how many it indexed.
-- Invariant: a job that has changed since it was read is left out.
--#use failures

local added = 0
for _, each in ipairs(args.failures) do
  local id, ended_at, ended, version, failure = unpack(each)
  if try('ZSCORE', rq .. 'failed:' .. args.queue, id) and (try('HGET', rq .. 'job:' .. id, 'ended_at') or '') == ended_at
    and not string.find(ended_at, '%s') then
    index_failure(args.queue, id, failure, ended_at, ended > 0 and ended or now, version)
    added = added + 1
  end
end
return added
