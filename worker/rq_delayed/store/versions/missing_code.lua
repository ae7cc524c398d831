-- What a job remembers of the workers that could not import it. Its field holds, as JSON:
--   created_at  tells it from a later job with the same id
--   since       when it first had to wait
--   by          the code that lacks it: see `code_of`
--   trials      {resource, version, error} for each version that lacked it while on trial
--   only        {resource, version}, while no other has tried it. It is then in that version's `missing`
local record = require('versions.record')
local missing_code = { FIELD = 'dq:v1:lacked' }

function missing_code.read(job)
  local is_sound, missing = pcall(cjson.decode, job.missing_code)
  return is_sound and type(missing) == 'table' and missing or nil
end

-- Workers of one version have the same code. Without a version, only the processes of one worker are known to.
function missing_code.code_of(lease) return redis.sha1hex(lease.version or lease.supervisor):sub(1, 12) end

local function note_tried(job, missing)
  if missing.only then try('ZREM', record.key('missing', missing.only), job.id) end
  missing.only = nil
end

-- The job's record, with this lease's code among those that lack it.
function missing_code.with_lease(job, lease, outcome)
  local missing = missing_code.read(job)
    or { created_at = job.created_at or '', since = outcome.claimed, by = {}, trials = {} }
  local code = missing_code.code_of(lease)
  if table.concat(missing.by, ','):find(code, 1, true) then return missing end
  note_tried(job, missing)
  if lease.version and not missing.by[1] then missing.only = { resource = lease.resource, version = lease.version } end
  if record.is_on_trial(lease) then
    table.insert(missing.trials, { resource = lease.resource, version = lease.version, error = outcome.error })
  end
  table.insert(missing.by, code)
  table.sort(missing.by)
  return missing
end

-- The job waits no more. If `importer` has imported it, then each other version on trial should have.
function missing_code.forget(job, importer)
  local missing = missing_code.read(job)
  try('HDEL', job.hash, missing_code.FIELD, 'dq:v1:put_back_until')
  if not missing then return end
  note_tried(job, missing)
  for _, trial in ipairs(importer and missing.trials or NONE) do
    if trial.version ~= importer then
      record.count_failure(trial, trial.error)
      try('HINCRBY', record.key('version', trial), 'unimportable', 1)
    end
  end
end

function missing_code.on_end(job, outcome, lease)
  if outcome.kind == 'missing_code' then return end
  if outcome.lacks_code and outcome.kind == 'retried' then -- its retries don't wait again
    note_tried(job, missing_code.read(job) or {})
  else
    local has_imported = not (outcome.lacks_code or outcome.was_terminated or outcome.is_last_resort)
    missing_code.forget(job, has_imported and (lease.version or ''))
  end
end

return missing_code
