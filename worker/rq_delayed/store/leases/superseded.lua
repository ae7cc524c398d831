-- Whether a job's id was enqueued again while one of its executions ran.
-- The status alone can't tell, because a producer's `job.save()` writes back whatever status it last saw.
-- Taking that for a new job would leave ours started for ever, so this looks for the new job itself.
local places = require('jobs.places')

local function has_later_execution(job, started)
  for _, other in ipairs(try('ZRANGE', rq .. 'executions:' .. job.id, -100, -1) or NONE) do
    local since = tonumber(try('HGET', rq .. 'execution:' .. job.id .. ':' .. other, 'created_at') or 0) or 0
    if since > started or (since == started and other > job.execution_id) then return true end
  end
  return false
end

-- `started` is given if the execution has no record yet.
return function(job, created_field, started)
  local record = try('HMGET', rq .. 'execution:' .. job.execution, 'created_at', created_field) or NONE
  started = started or tonumber(record[1] or now)
  if record[2] and record[2] ~= (job.created_at or '') then return true end
  -- The same job may have been enqueued again, as the package rq-scheduler does.
  if (job.attempt and job.attempt ~= job.execution_id) or has_later_execution(job, started) then return true end
  if job.status == 'started' then return false end
  if not places.has_ended(job) then return places.find_waiting(job) ~= nil end
  if not job.attempt then return true end -- the commit of a later one has cleared it
  local since = string.format('%.0f', math.floor(started * 1000))
  return (try('XRANGE', rq .. 'results:' .. job.id, since, '+', 'COUNT', 1) or NONE)[1] ~= nil
end
