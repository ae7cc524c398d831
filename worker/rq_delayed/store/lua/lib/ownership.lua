-- Whether an execution may still record its job.
--#use execution

-- Returns one of:
--   owned
--   superseded  the job's id was enqueued anew, and the new job stands
--   disowned    the job was canceled or deleted
local function ownership(lease, queue, execution, id, execution_id)
  -- RQ's cancel and delete take the execution out of the started registry. nil means a bad key.
  local started = rq .. 'wip:' .. queue
  local score = try('ZSCORE', started, execution)
  if score == false then return 'disowned' end
  if score then types[started] = 'zset' end -- which spares the claim a look
  local status, attempt, worker = unpack(try('HMGET', rq .. 'job:' .. id, 'status', ATTEMPT, 'worker_name') or {})
  if status == 'canceled' then return 'disowned' end
  if not status then return 'superseded' end -- by a job that has finished since, and kept no result
  if status == 'started' and attempt == execution_id and worker == lease.name then return 'owned' end
  --#use enqueued_anew
  return was_enqueued_anew(execution, id, execution_id) and 'superseded' or 'owned'
end
