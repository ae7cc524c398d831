-- Whether an execution may still record its job.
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
  local status, queue, created_at = unpack(call('HMGET', rq .. 'job:' .. id, 'status', 'origin', 'created_at'))
  local started, claimed_created_at = unpack(try('HMGET', rq .. 'execution:' .. execution, 'created_at', JOB_CREATED) or {})
  started, queue = tonumber(started or now), queue or ''
  if claimed_created_at and claimed_created_at ~= (created_at or '') then return true end
  -- The same job was enqueued again, as the package rq-scheduler does.
  if has_later_execution(id, execution_id, started) then return true end
  if status == 'queued' then return try('LPOS', rq .. 'queue:' .. queue, id, 'RANK', -1) end
  if status == 'scheduled' or status == 'deferred' then return try('ZSCORE', rq .. status .. ':' .. queue, id) end
  if status == 'started' then return false end
  local results = try('XRANGE', rq .. 'results:' .. id, string.format('%.0f', math.floor(started * 1000)), '+', 'COUNT', 1)
  return results and #results > 0
end

-- Returns one of these, and for `owned` the job's fields that a commit needs:
--   owned
--   superseded  the job's id was enqueued anew, and the new job stands
--   disowned    the job was canceled or deleted
local function ownership(lease, queue, execution, id, execution_id)
  -- RQ's cancel and delete take the execution out of the started registry. nil means a bad key.
  if try('ZSCORE', rq .. 'wip:' .. queue, execution) == false then return 'disowned' end
  local status, attempt, worker, crashes, limit, group, first_parent = unpack(
    try('HMGET', rq .. 'job:' .. id, 'status', ATTEMPT, 'worker_name', CRASHES, 'rate_limit_key', 'group_id',
      'dependency_id') or {})
  if status == 'canceled' then return 'disowned' end
  if not status then return 'superseded' end -- by a job that has finished since, and kept no result
  local is_untouched = status == 'started' and attempt == execution_id and worker == lease.name
  if not is_untouched and was_enqueued_anew(execution, id, execution_id) then return 'superseded' end
  return 'owned', {has_crashed = crashes, limit = limit, group = group, has_parents = first_parent}
end
