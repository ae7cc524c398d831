-- The cap on a version that is on trial.
-- Invariant: an attempt counts as running only while its lease holds it, so no way of ending can leak a place.
-- An outage can fill the cap too. So past it, a version gets one job at a time where that could clear it:
--   after it has finished one, after another version of its pool has (a probe), and once a minute.
--#use version
local PROBES, RETRY_SECONDS, ALIVE_SECONDS = 3, 60, 30

local function count_running(lease)
  local trial, running = version_key('trial', lease), 0
  local admitted = try('HGETALL', trial) or {}
  for i = 1, #admitted, 2 do
    if try('HEXISTS', dq .. 'held:' .. admitted[i + 1], admitted[i]) == 1 then
      running = running + 1
    else
      call('HDEL', trial, admitted[i])
    end
  end
  return running
end

local function pool_has_finished_since(lease, time)
  for _, version in ipairs(try('ZRANGEBYSCORE', dq .. 'versions:' .. lease.resource, second - ALIVE_SECONDS, '+inf') or {}) do
    local key = version_key('version', {resource = lease.resource, version = version})
    local pool, finished_at = unpack(try('HMGET', key, 'pool', 'lastFinishedAt') or {})
    if pool == lease.pool and (tonumber(finished_at) or 0) > time then return true end
  end
  return false
end

-- Returns how many more attempts the lease's version may start, or nil if it has passed, and whether as a probe.
local function trial_room(lease)
  local passed, failed, in_a_row, failed_at, probes, unimportable = unpack(try('HMGET', version_key('version', lease),
    'passed', 'failed', 'failedInARow', 'lastFailedAt', 'probes', 'unimportable') or {})
  if passed then return nil end
  local left, undecided = lease.trial_failures - (tonumber(failed) or 0), count_running(lease) + count_missing(lease)
  if left > 0 or undecided > 0 then return math.max(0, left - undecided) end
  if 2 * (tonumber(unimportable) or 0) > (tonumber(failed) or 0) then return 0 end -- no outage explains that
  failed_at = tonumber(failed_at) or 0
  if in_a_row == '0' then return 1 end
  if (tonumber(probes) or 0) < PROBES and pool_has_finished_since(lease, failed_at) then return 1, true end
  return now - failed_at >= RETRY_SECONDS and 1 or 0
end

local function note_admitted(lease, claims, is_probe)
  for _, claim in ipairs(claims) do
    local has_verdict = claim[5]
    if not has_verdict then
      later('HSET', version_key('trial', lease), claim[1], lease.id)
      if is_probe then try('HINCRBY', version_key('version', lease), 'probes', 1) end
    end
  end
  if #claims > 0 then later('EXPIRE', version_key('trial', lease), KEEP_SECONDS) end
end
