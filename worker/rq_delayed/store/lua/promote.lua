#!lua
-- Moves due jobs from RQ's scheduled sets to its queues.
-- args: queues, limit (jobs in all), all_locks (also renew the locks of queues with nothing scheduled),
--       scheduler (fields and values for RQ's record of this timer; optional).
-- Returns {now, the time to look again, jobs taken from the sets, queues left to a stock scheduler,
--          ids that led to no job, bad keys}.
--#use promotion next_due scheduler_lock

local left, next_due, contested, missing = args.limit, second + 1, {}, {}

local to_promote, is_due_a_look = with_key(rq .. 'scheduled:', args.queues), {}
for _, queue in ipairs(to_promote) do is_due_a_look[queue] = true end
for _, queue in ipairs(args.all_locks and args.queues or to_promote) do
  if not hold_scheduler_lock(queue) then
    contested[#contested + 1] = queue
  elseif left > 0 and is_due_a_look[queue] then
    left = left - promote(queue, left, missing)
    next_due = next_due_of(queue, next_due)
  end
end
if args.scheduler then
  register_scheduler(TOKEN, args.scheduler)
  if #contested > 0 then register_scheduler(TAKING_OVER, args.scheduler) end
end
flush()
return {exact(now), exact(left > 0 and next_due or now), args.limit - left, contested, missing, bad_keys}
