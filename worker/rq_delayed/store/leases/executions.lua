-- An execution is one attempt, named "<job id>:<execution id>". Executions are the place `running`.
-- A job that a lease holds has `execution` and `execution_id` in its table.
-- RQ's records of an execution are a fifth of what a short job costs, and matter only while it runs. So a claim may
-- defer them. The execution's score in the started registry then has a fraction, and its job has `deferred_score`.
-- All but a commit write them first, and the lease's next renewal at the latest.
local jobs = require('jobs.job')
local executions = {}

-- RQ fails a started job whose score has passed, in whoever counts the registry. The lease is what
-- watches our jobs, so their score is a year after their start.
local YEAR = 365 * 86400
local STARTED_SCORE, DEFERRED_SCORE = second + YEAR, exact(math.max(now, second + 1e-6) + YEAR)
local JOB_CREATED = 'dq:v1:job_created_at' -- tells its job from a later one with the same id
local find, sub = string.find, string.sub

local function is_deferred(score) return score and find(score, '.', 1, true) and score end

function executions.split(execution)
  local colon = find(execution, ':', 1, true)
  if not colon or find(execution, ':', colon + 1, true) then return execution:match('^(.*):([^:]*)$') end
  return sub(execution, 1, colon - 1), sub(execution, colon + 1) -- several times quicker
end

function executions.key(job) return rq .. 'execution:' .. job.execution end

-- An id is its lease's and 16 digits that grow with each claim.
function executions.name(lease, job, index)
  lease.id_prefix = lease.id_prefix or string.format('%s%012x', lease.id, lease.last_number)
  job.execution_id = lease.id_prefix .. string.format('%04x', index)
  job.execution = job.id .. ':' .. job.execution_id
end

function executions.claimed_by(execution) return select(2, executions.split(execution)):sub(1, -17) end

function executions.hold(lease, job)
  later('HSET', lease.executions_key, job.execution, job.queue)
  if not job.deferred_score then later('SADD', lease.worker_key .. ':executions', job.execution) end
  lease.last_job = job.id
end

function executions.release(lease, job)
  later('HDEL', lease.executions_key, job.execution)
  if not job.deferred_score then later('SREM', lease.worker_key .. ':executions', job.execution) end
  lease.released[#lease.released + 1] = job
end

-- stylua: ignore
local function write_records(lease, job, started, job_created_at)
  try('HSET', executions.key(job), 'id', job.execution_id, 'job_id', job.id, 'created_at', started,
    'last_heartbeat', started, 'worker_name', lease.name, JOB_CREATED, job_created_at)
  try('ZADD', rq .. 'executions:' .. job.id, STARTED_SCORE, job.execution_id)
end

-- stylua: ignore
function executions.open(lease, job, defers_records)
  local timestamp = require('jobs.timestamp')
  call('HSET', job.hash, 'status', 'started', 'started_at', timestamp, 'last_heartbeat', timestamp,
    'worker_name', lease.name, 'dq:v1:attempt', job.execution_id)
  if job.due then call('HDEL', job.hash, 'dq:v1:due') end
  jobs.persist(job)
  if defers_records then
    job.deferred_score, lease.has_deferred = DEFERRED_SCORE, true
  else
    write_records(lease, job, exact(now), job.created_at or '')
  end
  later('ZADD', of_queue('wip:', job.queue), job.deferred_score or STARTED_SCORE, job.execution)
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
  later('ZREM', of_queue('wip:', job.queue), job.execution)
  if not job.deferred_score then
    call('DEL', executions.key(job))
    try('ZREM', rq .. 'executions:' .. job.id, job.execution_id)
  end
  if limit then require('jobs.limiter').release(job.id, limit) end
end

-- The job of an execution, with none of its fields read.
function executions.job_of(execution, queue)
  local id, execution_id = executions.split(execution)
  local job = jobs.new(id, queue or '')
  job.execution, job.execution_id = execution, execution_id
  return job
end

-- Whether an execution that a lease holds may still record its job. One of:
--   owned
--   superseded  the job's id was enqueued anew, and the new job stands
--   disowned    the job was canceled or deleted
-- `score` is its score in the started registry: false once RQ's cancel or delete has removed it, and nil for a bad key.
-- If a job `is_plain` and still owned, none of its fields are read.
function executions.judge(lease, job, score, is_plain)
  job.deferred_score = is_deferred(score)
  if is_plain and score then
    local found = try('HMGET', job.hash, 'status', 'dq:v1:attempt', 'worker_name') or NONE
    if found[1] == 'started' and found[2] == job.execution_id and found[3] == lease.name then return 'owned' end
  end

  jobs.fill_in(job)
  if score == false or job.status == 'canceled' then return 'disowned' end
  -- RQ finds an execution only by its records. With those, a job that is gone has run again, and kept no result.
  if not job.status then return job.deferred_score and 'disowned' or 'superseded' end
  if job.status == 'started' and job.attempt == job.execution_id and job.worker_name == lease.name then
    return 'owned'
  end
  if job.deferred_score and job.attempt ~= job.execution_id then return 'superseded' end -- only a later job clears that
  local started = job.deferred_score and job.deferred_score - YEAR
  return require('leases.superseded')(job, JOB_CREATED, started) and 'superseded' or 'owned'
end

local function catch_up_on_records(lease, job, answer)
  local started, registry = exact(job.deferred_score - YEAR), of_queue('wip:', job.queue)
  job.deferred_score = nil
  if answer == 'disowned' then return call('ZREM', registry, job.execution) end
  write_records(lease, job, started, answer == 'owned' and (job.created_at or '') or 'earlier')
  call('ZADD', registry, STARTED_SCORE, job.execution)
  try('SADD', lease.worker_key .. ':executions', job.execution)
end

-- Like `judge`, or 'unknown' if there is no `queue` under which the lease holds the execution. Returns its job too.
-- Afterwards the execution has its records, unless it is disowned.
function executions.ownership(lease, queue, execution, is_plain)
  local job = executions.job_of(execution, queue)
  if not queue then return 'unknown', job end
  local score = try('ZSCORE', of_queue('wip:', queue), execution)
  local answer = executions.judge(lease, job, score, is_plain and not is_deferred(score))
  if job.deferred_score and not only_reads then catch_up_on_records(lease, job, answer) end
  return answer, job
end

function executions.ensure_records(lease, execution)
  local queue = lease and try('HGET', lease.executions_key, execution)
  return select(2, executions.ownership(lease, queue, execution, true)), queue
end

-- The place `running`. places.lua says what these functions do.

function executions.bad_key(_, job)
  local key = of_queue('wip:', job.queue)
  return not fits(key, 'zset') and key
end

local function for_any(command, queue, job)
  flush()
  local found, execution_ids = false, try('ZRANGE', rq .. 'executions:' .. job.id, -100, -1) or {}
  execution_ids[#execution_ids + 1] = job.attempt -- its records may be deferred
  for _, execution_id in ipairs(execution_ids) do
    found = (try(command, rq .. 'wip:' .. queue, job.id .. ':' .. execution_id) or 0) ~= 0 or found
  end
  return found
end

function executions.has(_, queue, job) return for_any('ZSCORE', queue, job) end

function executions.remove(_, queue, job) return for_any('ZREM', queue, job) end

function executions.count(_, queue) return try('ZCARD', rq .. 'wip:' .. queue) or 0 end

return executions
