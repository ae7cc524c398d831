-- A version's record: how its attempts have ended, over all its pods. Each resource has its own.
--   versions:<resource>          sorted set: version -> when a worker of it was last alive
--   version:<resource>:<v>       hash: the fields of /load, its pool, and error:<group>, one line of each group
--   errors:<resource>:<v>        sorted set: group of errors -> how often
--   trial:<resource>:<v>         hash: execution -> its lease. See trial.lua
--   missing:<resource>:<v>       sorted set: job that only this version has tried to import -> its deadline
-- `of` is a lease, or anything else with a resource and a version.
local record = { KEEP_SECONDS = 30 * 86400 }

local ERROR_GROUPS = 20

function record.key(kind, of) return dq .. kind .. ':' .. of.resource .. ':' .. of.version end

function record.is_on_trial(lease) return lease.has_trial and not try('HGET', record.key('version', lease), 'passed') end

function record.count_successes(of, successes)
  local key = record.key('version', of)
  try('HINCRBY', key, 'finished', successes)
  try('HSET', key, 'failedInARow', 0, 'probes', 0, 'lastFinishedAt', exact(now))
end

function record.count_failure(of, line)
  local key, errors = record.key('version', of), record.key('errors', of)
  local failed = try('HINCRBY', key, 'failed', 1)
  if not failed then return end
  call('HINCRBY', key, 'failedInARow', 1)
  call('HSET', key, 'lastFailedAt', exact(now))
  if failed == 1 then call('HSET', key, 'firstFailedAt', exact(now)) end

  local group = line:gsub('[%w_-]+', function(word) return word:find('%d') and '#' end) -- ids and numbers
  if not fits(errors, 'zset') then return end
  local amount = 1
  if call('HSETNX', key, 'error:' .. group, line) == 1 and call('ZCARD', errors) >= ERROR_GROUPS then
    -- It takes over the rarest group's count, so that a common error which comes late can still rise.
    local rarest, its_count = unpack(call('ZPOPMIN', errors))
    call('HDEL', key, 'error:' .. rarest)
    amount = its_count + 1
  end
  call('ZINCRBY', errors, amount, group)
  call('EXPIRE', errors, record.KEEP_SECONDS)
end

function record.count_missing(of) return try('ZCOUNT', record.key('missing', of), '(' .. exact(now), '+inf') or 0 end

return record
