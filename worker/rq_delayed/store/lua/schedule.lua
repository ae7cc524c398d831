#!lua
-- Stores jobs and schedules them. A batch in JSON costs a client far less than a command for each job.
-- args: queue, unique, jobs: {id, score, field, value, field, value...}...
-- Returns 1, or with `unique` 0 if a job with one of the ids exists, and then it stores none.

local scheduled = rq .. 'scheduled:' .. args.queue
if not holds(scheduled, 'zset') then return refusal(scheduled) end
for _, job in ipairs(args.unique and args.jobs or {}) do
  if call('EXISTS', rq .. 'job:' .. job[1]) == 1 then return 0 end
end
for _, job in ipairs(args.jobs) do
  if not holds(rq .. 'job:' .. job[1], 'hash') then return refusal(rq .. 'job:' .. job[1]) end
end
for _, job in ipairs(args.jobs) do
  local id, score = unpack(job, 1, 2)
  call('HSET', rq .. 'job:' .. id, unpack(job, 3))
  call('PERSIST', rq .. 'job:' .. id) -- an earlier job with this id may have left an expiry
  later('ZADD', scheduled, score, id)
end
flush()
try('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
wake(dq .. 'timer-bell:' .. args.queue)
return 1
