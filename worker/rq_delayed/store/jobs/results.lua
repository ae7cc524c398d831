-- RQ's stream of a job's results.
local results = {}

local DRAFT = dq .. 'draft-result' -- never outlasts a script

-- stylua: ignore
local function add(stream, lease, job, kind, started, ended, ...)
  return try('XADD', stream, 'MAXLEN', '~', '10', '*', 'type', kind, 'worker_name', lease.name,
    'execution_id', job.execution_id, 'execution_started_at', started, 'execution_ended_at', ended, ...)
end

local function stream_of(job)
  job.results = job.results or rq .. 'results:' .. job.id
  return job.results
end

-- Appends the outcome's result, if it has one. Returns the stream's key if that is of the wrong type.
-- XADD sets 4 kB aside in a new stream, for entries that most jobs never get. A copy takes only what it holds,
-- so a result is written elsewhere, and copied if it is the job's first.
function results.append(lease, job, outcome)
  local entry, stream = outcome.result, stream_of(job)
  if not entry then return nil end
  if lease.has_origin and not outcome.was_terminated then require('versions.attempts').add_origin(lease, entry) end
  local is_copied = add(DRAFT, lease, job, unpack(entry)) and call('COPY', DRAFT, stream) == 1
  call('DEL', DRAFT)
  return not (is_copied or add(stream, lease, job, unpack(entry))) and stream or nil
end

-- With no `seconds`, the expiry stays as it is.
function results.keep_for(job, seconds)
  if seconds == -1 then
    call('PERSIST', stream_of(job))
  elseif seconds then
    call('EXPIRE', stream_of(job), seconds)
  end
end

return results
