-- RQ stores nothing of an attempt that is retried, so the job's hash keeps the latest attempts that have no result.
-- The field has JSON: created_at, dropped, attempts. It comes with every claim, which is why it is kept small.
local jobs = require('jobs.job')
local history = {}

local FIELD, MOST_ATTEMPTS, MOST_TRACE_BYTES = 'dq:v1:story', 10, 10000

-- `attempt` has: outcome, started, and maybe error and trace.
function history.add(lease, job, attempt)
  local created_at = call('HGET', job.hash, 'created_at')
  if not created_at then return end
  local is_sound, kept = pcall(cjson.decode, jobs.get_own(job, FIELD))
  if not (is_sound and type(kept) == 'table' and type(kept.attempts) == 'table') then
    kept = { created_at = created_at, dropped = 0, attempts = {} }
  end
  attempt.ended, attempt.worker, attempt.pod, attempt.version = exact(now), lease.name, lease.pod, lease.version
  table.insert(kept.attempts, attempt)
  if #kept.attempts > MOST_ATTEMPTS then
    table.remove(kept.attempts, 1)
    kept.dropped = kept.dropped + 1
  end
  local bytes = 0
  for i = #kept.attempts, 1, -1 do
    bytes = bytes + #(kept.attempts[i].trace or '')
    if bytes > MOST_TRACE_BYTES then kept.attempts[i].trace = nil end
  end
  call('HSET', job.hash, FIELD, cjson.encode(kept))
end

function history.on_end(job, outcome, lease)
  if not outcome.commands then history.add(lease, job, outcome.attempt) end
end

-- The new job with its id takes the place of its retry.
function history.on_unrecorded(job, outcome, lease, answer)
  if answer ~= 'superseded' or not outcome.attempt.trace then return end
  outcome.attempt.outcome = 'failed'
  history.add(lease, job, outcome.attempt)
end

return history
