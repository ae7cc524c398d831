#!lua
-- Gives a job that has not started a new due time.
-- args: id, score, and a receipt.
-- Returns {1, its queue}, or {0, its status} if it is too late, or {0, ''} if there is no such job.
--#use rate_limit lanes receipts

local answered = receipt_answer()
if answered then return {1, answered} end
local job = rq .. 'job:' .. args.id
local status, queue, limit = unpack(call('HMGET', job, 'status', 'origin', 'rate_limit_key'))
if not (status and queue) then return {0, ''} end

-- Where the job is decides, not its status: a stock worker pops a job before it marks it as started.
local scheduled = rq .. 'scheduled:' .. queue
if not holds(scheduled, 'zset') then return refusal(scheduled) end
local waits = call('ZSCORE', scheduled, args.id)
  or (limit and call('ZREM', rq .. 'rl:' .. limit .. ':rate_limited', args.id) == 1)
  or (status == 'queued' and remove_from_lane(queue, args.id))
  or (status == 'queued' and call('LREM', rq .. 'queue:' .. queue, 1, args.id) == 1)
if not waits then return {0, status == 'queued' and 'started' or status} end

call('HSET', job, 'status', 'scheduled')
call('PERSIST', job)
call('ZADD', scheduled, args.score, args.id)
if limit then leave_limiter(args.id, limit) end
wake(dq .. 'timer-bell:' .. queue)
keep_receipt(queue)
return {1, queue}
