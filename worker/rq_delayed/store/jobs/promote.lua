#!lua
-- Moves due jobs from RQ's scheduled sets to its queues.
-- args: queues, limit (jobs in all), all_locks (also renew the locks of queues with nothing scheduled),
--       scheduler (fields and values for RQ's record of this timer; optional), lock_as_pid.
local promotion, lock = require('jobs.promotion'), require('jobs.scheduler_lock')

local left, next_due, contested, missing = args.limit, second + 1, {}, {}
local tokens = lock.tokens(args.lock_as_pid)

local to_promote, is_due_a_look = queues_with(rq .. 'scheduled:', args.queues), {}
for _, queue in ipairs(to_promote) do
  is_due_a_look[queue] = true
end
for _, queue in ipairs(args.all_locks and args.queues or to_promote) do
  if not lock.take(queue, tokens) then
    contested[#contested + 1] = queue
  elseif left > 0 and is_due_a_look[queue] then
    left = left - promotion.promote(queue, left, missing)
    next_due = promotion.next_due(queue, next_due)
  end
end
if args.scheduler then
  lock.register(tokens.held, args.scheduler)
  if #contested > 0 then lock.register(tokens.taking_over, args.scheduler) end
end
next_due = left > 0 and not require('jobs.lists').is_spent() and next_due or now
return {
  now = now,
  next_due = next_due,
  next_firing = require('schedules.times').earliest(args.queues),
  promoted = args.limit - left,
  contested = contested,
  missing = missing,
}
