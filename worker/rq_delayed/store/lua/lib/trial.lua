-- The cap on a version that is on trial.
-- Invariant: an attempt counts as running only while its lease holds it, so no way of ending can leak a place.
--#use version

-- Returns how many more attempts the lease's version may start, or nil if it has passed.
local function trial_room(lease)
  local passed, failed = unpack(try('HMGET', version_key('version', lease), 'passed', 'failed') or {})
  if passed then return nil end
  local room, trial = lease.trial_failures - (tonumber(failed or 0) or 0) - count_missing(lease), version_key('trial', lease)
  local admitted = try('HGETALL', trial) or {}
  for i = 1, #admitted, 2 do
    if try('HEXISTS', dq .. 'held:' .. admitted[i + 1], admitted[i]) == 1 then
      room = room - 1
    else
      call('HDEL', trial, admitted[i])
    end
  end
  return math.max(0, room)
end

local function note_admitted(lease, claims)
  for _, claim in ipairs(claims) do
    local has_verdict = claim[5]
    if not has_verdict then later('HSET', version_key('trial', lease), claim[1], lease.id) end
  end
  if #claims > 0 then later('EXPIRE', version_key('trial', lease), KEEP_SECONDS) end
end
