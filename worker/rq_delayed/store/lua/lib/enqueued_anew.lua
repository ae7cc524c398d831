-- Whether a job's id was enqueued again while one of its executions ran.
--#use execution

local function has_later_execution(id, execution_id, started)
  for _, other in ipairs(try('ZRANGE', rq .. 'executions:' .. id, 0, -1) or {}) do
    local since = tonumber(try('HGET', rq .. 'execution:' .. id .. ':' .. other, 'created_at') or 0) or 0
    if since > started or (since == started and other > execution_id) then return true end
  end
  return false
end

-- The status alone can't tell, because a producer's job.save() writes back whatever status it last saw.
-- Taking that for a new job would leave ours started for ever, so this looks for the new job itself.
local function was_enqueued_anew(execution, id, execution_id)
  flush() -- an earlier outcome of this batch may have queued it
  local status, queue, created_at, place =
    unpack(call('HMGET', rq .. 'job:' .. id, 'status', 'origin', 'created_at', 'dq:v1:place'))
  local started, claimed_created_at = unpack(try('HMGET', rq .. 'execution:' .. execution, 'created_at', JOB_CREATED) or {})
  started, queue = tonumber(started or now), queue or ''
  if claimed_created_at and claimed_created_at ~= (created_at or '') then return true end
  -- The same job was enqueued again, as the package rq-scheduler does.
  if has_later_execution(id, execution_id, started) then return true end
  -- A claim removes the job's place in a lane, so one that it has now is new.
  if status == 'queued' then return place or try('LPOS', rq .. 'queue:' .. queue, id, 'RANK', -1) end
  if status == 'scheduled' or status == 'deferred' then return try('ZSCORE', rq .. status .. ':' .. queue, id) end
  if status == 'started' then return false end
  local results = try('XRANGE', rq .. 'results:' .. id, string.format('%.0f', math.floor(started * 1000)), '+', 'COUNT', 1)
  return results and #results > 0
end
