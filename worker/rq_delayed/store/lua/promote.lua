#!lua
-- Moves due jobs from RQ's scheduled sets to its queues.
-- args: queues, limit (jobs in all), all_locks (also renew the locks of queues with nothing scheduled),
--       scheduler (fields and values for RQ's record of this timer; optional).
-- Returns {now, the time to look again, jobs taken from the sets, queues left to a stock scheduler,
--          ids that led to no job, bad keys}.
-- Invariant: a job is never promoted before its due time, and is in the set or the queue, never both.
--#use enqueue scheduler_lock

local left, next_due, contested, missing = args.limit, second + 1, {}, {}

local function promote_between(queue, from, to)
  local scheduled = rq .. 'scheduled:' .. queue
  local due = try('ZRANGEBYSCORE', scheduled, from, to, 'WITHSCORES', 'LIMIT', 0, left) or {}
  if #due > 0 and not holds(rq .. 'queue:' .. queue, 'list') then return end
  for i = 1, #due, 2 do
    local id = due[i]
    local result = enqueue(queue, id, due[i + 1])
    if result == 'blocked' then put_off(queue, id) else later('ZREM', scheduled, id) end
    if result == 'missing' then
      missing[#missing + 1] = id
      count(dq .. 'stats:' .. queue, 'missing', 1)
    end
    left = left - 1
  end
end

local function promote(queue)
  -- Stock RQ drops the fraction of a due time, so the score `second` may mean any moment of this
  -- second: it waits for the next. Our own scores always have a fraction.
  promote_between(queue, '-inf', '(' .. second)
  promote_between(queue, '(' .. second, exact(now))
  local upcoming = try('ZRANGEBYSCORE', rq .. 'scheduled:' .. queue, '(' .. exact(now), next_due,
    'WITHSCORES', 'LIMIT', 0, 1)
  next_due = upcoming and tonumber(upcoming[2]) or next_due
end

local to_promote, is_due_a_look = with_key(rq .. 'scheduled:', args.queues), {}
for _, queue in ipairs(to_promote) do is_due_a_look[queue] = true end
for _, queue in ipairs(args.all_locks and args.queues or to_promote) do
  if not hold_scheduler_lock(queue) then
    contested[#contested + 1] = queue
  elseif left > 0 and is_due_a_look[queue] then
    promote(queue)
  end
end
if args.scheduler then
  register_scheduler(TOKEN, args.scheduler)
  if #contested > 0 then register_scheduler(TAKING_OVER, args.scheduler) end
end
flush()
return {exact(now), exact(left > 0 and next_due or now), args.limit - left, contested, missing, bad_keys}
