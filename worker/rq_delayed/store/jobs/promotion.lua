-- Moves due jobs from RQ's scheduled sets to its queues.
-- Invariant: a job is never promoted before its due time, and is in the set or the queue, never both.
local promotion = {}

-- Returns how many ids it took from the set. Adds those that led to no job to `missing`.
local function promote_between(queue, from, to, most, missing)
  local scheduled = rq .. 'scheduled:' .. queue
  local due = most > 0 and try('ZRANGEBYSCORE', scheduled, from, to, 'WITHSCORES', 'LIMIT', '0', most) or NONE
  if not (due[1] and fits(rq .. 'queue:' .. queue, 'list')) then return 0 end
  local jobs, places, moves = require('jobs.job'), require('jobs.places'), require('jobs.moves')
  for i = 1, #due, 2 do
    if require('jobs.lists').is_spent() then return (i - 1) / 2 end
    local job = jobs.read(due[i], queue)
    if not job then
      missing[#missing + 1] = due[i]
      count(dq .. 'stats:' .. queue, 'missing', 1)
    end
    if places.is_stale(job, 'scheduled') or moves.enqueue(job, due[i + 1]) then
      later('ZREM', scheduled, due[i])
    else
      moves.put_off(job)
    end
  end
  return #due / 2
end

-- Stock RQ drops the fraction of a due time, so a score of this whole second may mean any moment of it: it waits
-- for the next. Our own scores always have a fraction.
function promotion.promote(queue, most, missing)
  local taken = promote_between(queue, '-inf', '(' .. clock[1], most, missing)
  return taken + promote_between(queue, '(' .. clock[1], exact(now), most - taken, missing)
end

-- A watcher promotes due jobs itself, which spares them the wake-ups of a timer and of a listener. Only beside a
-- timer of ours, whose lock keeps a stock scheduler from queueing the same job.
function promotion.for_watcher(queues, most, missing)
  for _, queue in ipairs(queues_with(rq .. 'scheduled:', queues)) do
    if most > 0 and require('jobs.scheduler_lock').is_ours(queue) then
      most = most - promotion.promote(queue, most, missing)
    end
  end
end

-- The next due time of a queue, or `at_most` if that is sooner.
function promotion.next_due(queue, at_most)
  local scheduled = rq .. 'scheduled:' .. queue
  local upcoming = try('ZRANGEBYSCORE', scheduled, '(' .. exact(now), exact(at_most), 'WITHSCORES', 'LIMIT', '0', '1')
  return upcoming and tonumber(upcoming[2]) or at_most
end

return promotion
