-- A version's record: how its attempts have ended, over all its pods. Each resource has its own.
--   versions:<resource>          sorted set: version -> when a worker of it was last alive
--   version:<resource>:<v>       hash: the fields of /load, its pool, and error:<group>, one line of each group
--   errors:<resource>:<v>        sorted set: group of errors -> how often
--   trial:<resource>:<v>         hash: execution -> its lease. See trial.lua
--   missing:<resource>:<v>       sorted set: job that only this version has tried to import -> its deadline
local ERROR_GROUPS, KEEP_SECONDS = 20, 30 * 86400

-- `of` is a lease, or anything else with a resource and a version.
local function version_key(kind, of)
  return dq .. kind .. ':' .. of.resource .. ':' .. of.version
end

local function is_on_trial(lease)
  return (lease.trial_failures or 0) > 0 and not try('HGET', version_key('version', lease), 'passed')
end

local function count_successes(of, successes)
  local key = version_key('version', of)
  try('HINCRBY', key, 'finished', successes)
  try('HSET', key, 'failedInARow', 0, 'probes', 0, 'lastFinishedAt', exact(now))
end

local function count_failure(of, line)
  local key, errors = version_key('version', of), version_key('errors', of)
  local failed = try('HINCRBY', key, 'failed', 1)
  if not failed then return end
  call('HINCRBY', key, 'failedInARow', 1)
  call('HSET', key, 'lastFailedAt', exact(now))
  if failed == 1 then call('HSET', key, 'firstFailedAt', exact(now)) end

  local group = line:gsub('[%w_-]+', function(word) return word:find('%d') and '#' end) -- ids and numbers
  if not holds(errors, 'zset') then return end
  local amount = 1
  if call('HSETNX', key, 'error:' .. group, line) == 1 and call('ZCARD', errors) >= ERROR_GROUPS then
    -- It takes over the rarest group's count, so that a common error which comes late can still rise.
    local rarest, its_count = unpack(call('ZPOPMIN', errors))
    call('HDEL', key, 'error:' .. rarest)
    amount = its_count + 1
  end
  call('ZINCRBY', errors, amount, group)
  call('EXPIRE', errors, KEEP_SECONDS)
end

local function count_missing(of)
  return try('ZCOUNT', version_key('missing', of), '(' .. exact(now), '+inf') or 0
end
