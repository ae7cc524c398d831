#!lua
-- Moves due jobs from RQ's scheduled sets to its queues.
-- args: queues, limit (jobs in all).
-- Returns {now, the time to look again, jobs taken from the sets, queues left to a stock scheduler}.
-- Invariant: a job is never promoted before its due time, and is in the set or the queue, never both.
--#use timestamp rate_limit enqueue scheduler_lock

local second = tonumber(clock[1])
local left, next_due, contested = args.limit, second + 1, {}

local function promote_between(queue, from, to)
  local scheduled = rq .. 'scheduled:' .. queue
  local due = call('ZRANGEBYSCORE', scheduled, from, to, 'WITHSCORES', 'LIMIT', 0, left)
  for i = 1, #due, 2 do
    enqueue(queue, due[i], due[i + 1])
    later('ZREM', scheduled, due[i])
    left = left - 1
  end
end

for _, queue in ipairs(args.queues) do
  if not hold_scheduler_lock(queue) then
    contested[#contested + 1] = queue
  elseif left > 0 then
    -- Stock RQ drops the fraction of a due time, so the score `second` may mean any moment of this
    -- second: it waits for the next. Our own scores always have a fraction.
    promote_between(queue, '-inf', '(' .. second)
    promote_between(queue, '(' .. second, exact(now))
    local upcoming = call('ZRANGEBYSCORE', rq .. 'scheduled:' .. queue, '(' .. exact(now), next_due,
      'WITHSCORES', 'LIMIT', 0, 1)
    next_due = tonumber(upcoming[2]) or next_due
  end
end
flush()
return {exact(now), exact(left > 0 and next_due or now), args.limit - left, contested}
