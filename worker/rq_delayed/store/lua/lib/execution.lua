local function split(execution)
  return string.match(execution, '^(.*):([^:]*)$')
end

-- False once the job was canceled, deleted or enqueued anew while it ran. The status alone can't tell:
-- a producer's job.save() writes back whatever status it last saw.
local function is_wanted(queue, execution, id)
  if not call('ZSCORE', rq .. 'wip:' .. queue, execution) then return false end
  local status = call('HGET', rq .. 'job:' .. id, 'status')
  if status == 'scheduled' then return not call('ZSCORE', rq .. 'scheduled:' .. queue, id) end
  if status == 'queued' then return not call('LPOS', rq .. 'queue:' .. queue, id) end
  return status and status ~= 'canceled'
end

local function let_go(lease, execution)
  later('HDEL', lease.held_key, execution)
  later('SREM', lease.worker_key .. ':executions', execution)
end

local function erase_execution(queue, execution, id, execution_id)
  later('ZREM', rq .. 'wip:' .. queue, execution)
  call('DEL', rq .. 'execution:' .. execution)
  call('ZREM', rq .. 'executions:' .. id, execution_id)
end

-- Ends an execution whose job is no longer wanted, and leaves the job as it is.
local function discard(queue, execution, id, execution_id)
  local limit = call('HGET', rq .. 'execution:' .. execution, LIMIT) -- the job itself may be gone
  erase_execution(queue, execution, id, execution_id)
  if limit then leave_limiter(id, limit) end
end

local function count_attempt(queue, outcome, seconds)
  count(dq .. 'stats:' .. queue, outcome, 1)
  count(dq .. 'stats:' .. queue, 'runSeconds', seconds)
end
