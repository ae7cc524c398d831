-- How many of a queue's jobs, and of its attempts, have failed and finished since `args.since`.
-- No one record has all: stock workers leave only RQ's registries, and only timers keep the history.
local index = require('failures.index')
local failures = {}

local STATUSES_SAMPLED = 20

local function seconds_of(timestamp)
  local year, month, day, hour, minute, seconds = (timestamp or ''):match('^(%d+)-(%d+)-(%d+)T(%d+):(%d+):(%d+)')
  if not year then return nil end
  year, month = year - (tonumber(month) < 3 and 1 or 0), (month + 9) % 12 -- from March, so that a leap day comes last
  local leap_days = math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400)
  local days = year * 365 + leap_days + math.floor((153 * month + 2) / 5) + day - 719469
  return ((days * 24 + hour) * 60 + minute) * 60 + seconds
end

-- A registry's scores are expiry times. Its last job tells how long after its end that is.
function failures.count_in_registry(registry)
  local last = try('ZRANGE', registry, -1, -1, 'WITHSCORES') or NONE
  local ended = last[1] and seconds_of(try('HGET', rq .. 'job:' .. last[1], 'ended_at'))
  local expiry = ended and ended >= args.since and tonumber(last[2])
  if not (expiry and expiry > 0 and expiry < math.huge) then return 0 end
  return call('ZCOUNT', registry, exact(expiry - (ended - args.since)), '+inf')
end

local function count_failed_in_registry(queue)
  local registry = rq .. 'failed:' .. queue
  local failed = failures.count_in_registry(registry)
  for _, id in ipairs(failed > 0 and call('ZRANGE', registry, -math.min(failed, STATUSES_SAMPLED), -1) or NONE) do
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
    finished = math.max(finished, failures.count_in_registry(rq .. 'finished:' .. queue)),
    failed = math.max(count_failed_in_index(queue), count_failed_in_registry(queue)),
    failed_attempts = failed_attempts,
  }
end

return failures
