-- An execution is RQ's record of one attempt, named "<job id>:<execution id>". Executions are the place `running`.
-- A job that a lease holds has `execution` and `execution_id` in its table.
local jobs = require('jobs.job')
local executions = {}

-- RQ fails a started job whose score has passed, in whoever counts the registry. The lease is what
-- watches our jobs, so their score is a year ahead.
local STARTED_SCORE = tostring(second + 365 * 86400)
local JOB_CREATED = 'dq:v1:job_created_at' -- tells its job from a later one with the same id

function executions.split(execution) return execution:match('^(.*):([^:]*)$') end

function executions.key(job) return rq .. 'execution:' .. job.execution end

-- An id is its lease's and 16 digits that grow with each claim.
function executions.name(lease, job, index)
  job.execution_id = string.format('%s%012x%04x', lease.id, lease.last_number, index)
  job.execution = job.id .. ':' .. job.execution_id
end

function executions.claimed_by(execution) return select(2, executions.split(execution)):sub(1, -17) end

function executions.hold(lease, job)
  later('HSET', lease.executions_key, job.execution, job.queue)
  later('SADD', lease.worker_key .. ':executions', job.execution)
  lease.last_job = job.id
end

function executions.release(lease, job)
  later('HDEL', lease.executions_key, job.execution)
  later('SREM', lease.worker_key .. ':executions', job.execution)
  lease.released[#lease.released + 1] = job
end

-- stylua: ignore
function executions.open(lease, job)
  local timestamp, started = require('jobs.timestamp'), exact(now)
  call('HSET', job.hash, 'status', 'started', 'started_at', timestamp, 'last_heartbeat', timestamp,
    'worker_name', lease.name, 'dq:v1:due', '', 'dq:v1:attempt', job.execution_id)
  jobs.persist(job)
  try('HSET', executions.key(job), 'id', job.execution_id, 'job_id', job.id, 'created_at', started,
    'last_heartbeat', started, 'worker_name', lease.name, JOB_CREATED, job.created_at or '')
  try('ZADD', rq .. 'executions:' .. job.id, STARTED_SCORE, job.execution_id)
  later('ZADD', rq .. 'wip:' .. job.queue, STARTED_SCORE, job.execution)
  executions.hold(lease, job)
end

-- Ends an execution, and leaves its job where it is. Unless it `was_owned`, the job may be gone or another.
function executions.close(job, was_owned)
  local limit = job.rate_limit_key
  if not was_owned then
    limit = try('HGET', executions.key(job), 'dq:v1:limit')
    -- A job that was deleted as it ran may have saved its `meta` since.
    if not job.status and try('HEXISTS', job.hash, 'created_at') == 0 then call('UNLINK', job.hash) end
  end
  later('ZREM', rq .. 'wip:' .. job.queue, job.execution)
  call('DEL', executions.key(job))
  try('ZREM', rq .. 'executions:' .. job.id, job.execution_id)
  if limit then require('jobs.limiter').release(job.id, limit) end
end

-- Whether an execution may still record its job. Returns the job, and before it one of:
--   owned
--   superseded  the job's id was enqueued anew, and the new job stands
--   disowned    the job was canceled or deleted
--   unknown     there is no `queue` under which the lease holds it
-- If a job `is_plain` and still owned, none of its fields are read.
function executions.ownership(lease, queue, execution, is_plain)
  local id, execution_id = executions.split(execution)
  local job, started = jobs.new(id, queue or ''), rq .. 'wip:' .. (queue or '')
  job.execution, job.execution_id = execution, execution_id
  if not queue then return 'unknown', job end

  -- RQ's cancel and delete take the execution out of the started registry. nil means a bad key.
  local score = try('ZSCORE', started, execution)
  if score then types[started] = 'zset' end -- which spares the claim a look
  if is_plain and score then
    local found = try('HMGET', job.hash, 'status', 'dq:v1:attempt', 'worker_name') or NONE
    if found[1] == 'started' and found[2] == execution_id and found[3] == lease.name then return 'owned', job end
  end

  jobs.fill_in(job)
  if score == false or job.status == 'canceled' then return 'disowned', job end
  if not job.status then return 'superseded', job end -- by a job that has finished since, and kept no result
  local is_unchanged = job.status == 'started' and job.attempt == execution_id and job.worker_name == lease.name
  return not is_unchanged and require('leases.superseded')(job, JOB_CREATED) and 'superseded' or 'owned', job
end

-- The place `running`. places.lua says what these functions do.

function executions.bad_key(_, job)
  local key = rq .. 'wip:' .. job.queue
  return not fits(key, 'zset') and key
end

local function for_any(command, queue, job)
  flush()
  local found = false
  for _, execution_id in ipairs(try('ZRANGE', rq .. 'executions:' .. job.id, -100, -1) or NONE) do
    found = (try(command, rq .. 'wip:' .. queue, job.id .. ':' .. execution_id) or 0) ~= 0 or found
  end
  return found
end

function executions.has(_, queue, job) return for_any('ZSCORE', queue, job) end

function executions.remove(_, queue, job) return for_any('ZREM', queue, job) end

function executions.count(_, queue) return try('ZCARD', rq .. 'wip:' .. queue) or 0 end

return executions
