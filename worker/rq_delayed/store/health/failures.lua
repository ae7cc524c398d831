-- How many of a queue's jobs, and of its attempts, have failed and finished since `args.since`.
-- No one record has all: stock workers leave only RQ's registries, and only timers keep the history.
local index = require('failures.index')
local failures = {}

local STATUSES_SAMPLED, CLOCKS_APART_SECONDS = 20, 60

local function seconds_of(timestamp)
  local year, month, day, hour, minute, seconds = (timestamp or ''):match('^(%d+)-(%d+)-(%d+)T(%d+):(%d+):(%d+)')
  if not year then return nil end
  year, month = year - (tonumber(month) < 3 and 1 or 0), (month + 9) % 12 -- from March, so that a leap day comes last
  local leap_days = math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400)
  local days = year * 365 + leap_days + math.floor((153 * month + 2) / 5) + day - 719469
  return ((days * 24 + hour) * 60 + minute) * 60 + seconds
end

-- A registry's scores are expiry times. The job at `rank` tells how long after their end that is for those like it.
-- Also returns the score of the earliest.
local function count_like(registry, rank)
  local found = try('ZRANGE', registry, rank, rank, 'WITHSCORES') or NONE
  -- RQ gives no end time to a job that it finds abandoned.
  local times = found[1] and try('HMGET', rq .. 'job:' .. found[1], 'ended_at', 'last_heartbeat') or NONE
  local ended = seconds_of(times[1]) or seconds_of(times[2])
  local expiry = ended and ended >= args.since and tonumber(found[2])
  if not (expiry and expiry > 0 and expiry < math.huge) then return 0 end
  local from = exact(expiry - (ended - args.since))
  return call('ZCOUNT', registry, from, exact(expiry + (now - ended) + CLOCKS_APART_SECONDS)), from
end

-- What RQ's registry tells, for stock workers on a queue whose index no timer of ours has mended yet.
function failures.count_unindexed(queue)
  local registry = rq .. 'failed:' .. queue
  local failed, from = count_like(registry, -1)
  -- An older job with a longer `failure_ttl` comes after newer ones.
  local size = failed == 0 and not require('jobs.scheduler_lock').has_our_token(queue) and try('ZCARD', registry) or 0
  for _, rank in ipairs(size > 1 and { math.floor((size - 1) / 2), 0 } or NONE) do
    if failed == 0 then
      failed, from = count_like(registry, rank)
    end
  end
  local sample = failed > 0
    and call('ZRANGEBYSCORE', registry, from, '+inf', 'LIMIT', 0, math.min(failed, STATUSES_SAMPLED))
  for _, id in ipairs(sample or NONE) do
    if try('HGET', rq .. 'job:' .. id, 'status') ~= 'failed' then failed = failed - 1 end -- such as stopped
  end
  return failed
end

local function count_failed_in_index(queue)
  local groups, failed = try('HGETALL', dq .. 'failure-groups:' .. queue) or NONE, 0
  for i = 1, #groups, 2 do
    if not groups[i + 1]:find('","stopped","', 1, true) then
      failed = failed + (try('ZCOUNT', index.members_key(queue, groups[i]), exact(args.since), '+inf') or 0)
    end
  end
  -- RQ's own tools take jobs out of the registry, and leave the index as it is.
  return math.min(failed, require('jobs.places').count(queue, 'failed'))
end

-- See note_history.lua.
local function count_attempts(queue)
  local finished, failed, hour, stored = 0, 0, nil, nil
  for minute = math.ceil(args.since / 60), math.floor(second / 60) do
    if hour ~= math.floor(minute / 60) then
      hour = math.floor(minute / 60)
      stored = try('GET', dq .. 'history:' .. hour .. ':' .. queue) or ''
    end
    if #stored >= minute % 60 * 12 + 8 then
      local more_finished, more_failed = struct.unpack('>I4I4', stored, minute % 60 * 12 + 1)
      finished, failed = finished + more_finished, failed + more_failed
    end
  end
  return finished, failed
end

function failures.count(queue)
  local finished, failed_attempts = count_attempts(queue)
  return {
    finished = math.max(finished, (count_like(rq .. 'finished:' .. queue, -1))),
    failed = math.max(count_failed_in_index(queue), failures.count_unindexed(queue)),
    failed_attempts = failed_attempts,
  }
end

return failures
