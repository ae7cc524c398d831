-- Queues that have jobs, and that nobody serves.
--   unserved   sorted set: queue -> since when timers have found it so
local unserved = { KEY = dq .. 'unserved', MOST_LISTED = 50 }

local own = {}
for _, queue in ipairs(args.queues) do
  own[queue] = true
end

-- A timer holds the scheduler lock of each of its queues, also while their pools have no pods.
function unserved.is_so(queue)
  if own[queue] or call('EXISTS', require('jobs.scheduler_lock').key(queue)) == 1 then return false end
  local has_jobs = call('EXISTS', rq .. 'scheduled:' .. queue, dq .. 'verdicts:' .. queue) > 0
    or require('jobs.places').has_queued(queue)
    or require('schedules.times').earliest({ queue })
  return has_jobs and not require('leases.workers').has_any(queue)
end

return unserved
