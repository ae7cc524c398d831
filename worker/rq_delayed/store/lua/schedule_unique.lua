#!lua
-- Stores a job and schedules it, unless a job with its id exists.
-- args: queue, id, score. ARGV[2...]: the job's hash.
-- Returns 1, or 0 for a duplicate.

local job = rq .. 'job:' .. args.id
if call('EXISTS', job) == 1 then return 0 end
call('HSET', job, unpack(ARGV, 2))
call('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
call('ZADD', rq .. 'scheduled:' .. args.queue, args.score, args.id)
ring(dq .. 'timer-bell:' .. args.queue)
return 1
