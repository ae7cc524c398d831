-- Counts the crashes that a job was in. With enough it is a suspect, and runs in a process of its own.
local places = require('jobs.places')
local crashes = {}

local FIELD = 'dq:v1:crashes'

local function before_isolation(lease) return math.max(1, lease.max_crashes - 1) end

-- Counts one, and returns whether the job is to blame. Only one that was alone in what died can be.
function crashes.count(lease, job)
  local total = try('HINCRBY', job.hash, FIELD, 1) or 0
  if lease.held > 1 or total < lease.max_crashes then return false end
  if not lease.had_company then return true end
  -- A worker with steady work never leaves a suspect alone. Another job can kill it only so often before
  -- that job is a suspect too, and waits its turn. Past that number, it was this one.
  return lease.solo and total >= lease.max_crashes + before_isolation(lease)
end

function crashes.before_start(job, claim)
  local is_suspect = (tonumber(job.crashes) or 0) >= before_isolation(claim.lease)
  if not is_suspect or claim.lease.takes_suspects or places.bad_key(job, 'suspects') then return nil end
  places.put(job, 'suspects')
  claim.reply.suspects_wait = true
  return 'moved'
end

function crashes.on_end(job, outcome)
  if outcome.kind ~= 'missing_code' then call('HDEL', job.hash, FIELD) end
end

return crashes
