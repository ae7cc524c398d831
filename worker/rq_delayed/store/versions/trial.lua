-- The cap on a version that is on trial.
-- Invariant: an attempt counts as running only while its lease holds it, so no way of ending can leak a place.
-- An outage can fill the cap too. So past it, a version gets one job at a time where that could clear it:
--   after it has finished one, after another version of its pool has (a probe), and once a minute.
local record = require('versions.record')
local trial = {}

local PROBES, RETRY_SECONDS, ALIVE_SECONDS, MOST_CHECKED = 3, 60, 30, 500

local function count_running(lease)
  local key = record.key('trial', lease)
  flush()
  for _, job in ipairs(lease.released) do
    try('HDEL', key, job.execution)
  end
  local admitted = try('HRANDFIELD', key, MOST_CHECKED, 'WITHVALUES') or NONE
  for i = 1, #admitted, 2 do
    if not require('leases.lease').holds(admitted[i + 1], admitted[i]) then call('HDEL', key, admitted[i]) end
  end
  return try('HLEN', key) or 0
end

local function pool_has_finished_since(lease, time)
  for _, version in
    ipairs(try('ZRANGEBYSCORE', dq .. 'versions:' .. lease.resource, second - ALIVE_SECONDS, '+inf') or NONE)
  do
    local key = record.key('version', { resource = lease.resource, version = version })
    local pool, finished_at = unpack(try('HMGET', key, 'pool', 'lastFinishedAt') or NONE)
    if pool == lease.pool and (tonumber(finished_at) or 0) > time then return true end
  end
  return false
end

-- Returns how many more attempts the lease's version may start, or nil if it has passed, and whether as a probe.
local function room_for(lease)
  local key = record.key('version', lease)
  local passed, failed, in_a_row, failed_at, probes, unimportable =
    unpack(try('HMGET', key, 'passed', 'failed', 'failedInARow', 'lastFailedAt', 'probes', 'unimportable') or NONE)
  if passed then return nil end
  failed, failed_at = tonumber(failed) or 0, tonumber(failed_at) or 0
  local left, undecided = lease.trial_failures - failed, count_running(lease) + record.count_missing(lease)
  if left > 0 or undecided > 0 then return math.max(0, left - undecided) end
  if 2 * (tonumber(unimportable) or 0) > failed then return 0 end -- no outage explains that
  if in_a_row == '0' then return 1 end
  if (tonumber(probes) or 0) < PROBES and pool_has_finished_since(lease, failed_at) then return 1, true end
  return now - failed_at >= RETRY_SECONDS and 1 or 0
end

function trial.before_claim(claim)
  if claim.most_starts == 0 then return end
  local room, is_probe = room_for(claim.lease)
  claim.is_on_trial, claim.is_probe, claim.is_capped = room ~= nil, is_probe, room == 0
  claim.most_starts = math.min(claim.most_starts, room or math.huge)
end

function trial.on_start(job, claim)
  local key = claim.is_on_trial and record.key('trial', claim.lease)
  if key and try('HSET', key, job.execution, claim.lease.id) then call('EXPIRE', key, record.KEEP_SECONDS) end
  if claim.is_probe then try('HINCRBY', record.key('version', claim.lease), 'probes', 1) end
end

return trial
