-- Notes where each attempt runs, its pod and its version, and counts its outcome towards that version.
-- Other workers leave these fields behind, so they hold only while RAN_BY is the job's worker.
local attempts = { ignores_finish = true }

local POD, VERSION, RAN_BY = 'dq:v1:pod', 'dq:v1:version', 'dq:v1:ran_by'
local successes = 0 -- in a row, and not yet counted

function attempts.on_start(job, claim)
  local lease = claim.lease
  if lease.has_origin then
    call('HSET', job.hash, POD, lease.pod, VERSION, lease.version or '', RAN_BY, lease.name)
  else
    call('HDEL', job.hash, POD, VERSION, RAN_BY)
  end
end

-- The pod and the version of a job's latest attempt.
function attempts.origin_of(job)
  local stored = job.ran_by and job.ran_by == (job.worker_name or job.ran_by) and call('HMGET', job.hash, POD, VERSION)
  return unpack(stored or NONE)
end

function attempts.version_of(job) return try('HGET', job.hash, VERSION) end

-- The job's hash tells of its latest attempt only, and its results of earlier ones too.
function attempts.add_origin(lease, entry)
  if lease.pod ~= '' then
    entry[#entry + 1], entry[#entry + 2] = POD, lease.pod
  end
  if lease.version then
    entry[#entry + 1], entry[#entry + 2] = VERSION, lease.version
  end
end

local function count_successes(lease)
  if successes > 0 then require('versions.record').count_successes(lease, successes) end
  successes = 0
end

local function count_outcome(outcome, lease)
  if not lease.version then return end
  if outcome.has_succeeded then
    successes = successes + 1
  elseif outcome.error and outcome.kind ~= 'missing_code' then
    local record = require('versions.record')
    -- On trial, what it can't import counts only once another version has imported it: see missing_code.lua.
    if outcome.lacks_code and record.is_on_trial(lease) then return end
    count_successes(lease)
    record.count_failure(lease, outcome.error)
  end
end

function attempts.on_end(job, outcome, lease)
  -- RQ's code may have saved the name of the worker that records a termination.
  if outcome.was_terminated and call('HEXISTS', job.hash, RAN_BY) == 1 then
    call('HSET', job.hash, RAN_BY, call('HGET', job.hash, 'worker_name') or '')
  end
  count_outcome(outcome, lease)
end

function attempts.on_unrecorded(_, outcome, lease, answer)
  if answer == 'superseded' then count_outcome(outcome, lease) end
end

function attempts.before_claim(claim) count_successes(claim.lease) end

return attempts
