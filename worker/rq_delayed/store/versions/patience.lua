-- Tells a job's process until when the job may wait for newer code, should it fail to be imported.
local patience = {}

-- On trial a job waits at least this long, in which the last good version can be started.
local TRIAL_SECONDS = 300

function patience.on_start(job, claim)
  local seconds = math.max(claim.lease.wait_for_code or 0, claim.is_on_trial and TRIAL_SECONDS or 0)
  if seconds == 0 then return end
  local ends = now + seconds
  local missing = job.missing_code and require('versions.missing_code').read(job)
  if missing then
    local has_ttl = (tonumber(job.ttl or '') or 0) > 0 -- then its first wait has reached as far as that allows
    ends = math.min(missing.since + seconds, has_ttl and tonumber(job.first_when_due or '') or math.huge)
    if ends <= now + 1e-3 then return end
  end
  local expires_in = job.ttl and call('PTTL', job.hash) / 1000 or 0
  job.wait_until = exact(expires_in > 0 and math.min(ends, now + expires_in) or ends)
end

return patience
