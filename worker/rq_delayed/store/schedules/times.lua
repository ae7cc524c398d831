-- When to look at which schedule. Times are milliseconds.
--   stored-schedule-times:<queue>, schedule-times:<group>   sorted sets of the schedules that have a run to come
--   stored-schedule-names, stored-schedule-names:<queue>    sorted sets of all stored ones, by name
-- Invariant: a schedule has no due time between its cursor and its score. The score is nearly always the next.
local times = { NOW = second * 1000 + math.floor(clock[2] / 1000) }

local OF_QUEUE = dq .. 'stored-schedule-times:'

function times.key(queue, group) return group and dq .. 'schedule-times:' .. group or OF_QUEUE .. queue end

function times.names_key(queue) return dq .. 'stored-schedule-names' .. (queue and ':' .. queue or '') end

-- Those of `queues` that may have stored schedules.
function times.among(queues) return queues_with(OF_QUEUE, queues) end

function times.first(key)
  return tonumber((try('ZRANGEBYSCORE', key, '-inf', '+inf', 'WITHSCORES', 'LIMIT', 0, 1) or NONE)[2] or '')
end

-- Of the stored schedules of these queues, or nil.
function times.earliest(queues)
  local earliest
  for _, queue in ipairs(times.among(queues)) do
    local first = times.first(times.key(queue))
    earliest = first and math.min(first, earliest or first) or earliest
  end
  return earliest
end

function times.count_until(queue, seconds) return try('ZCOUNT', times.key(queue), '-inf', exact(seconds * 1000)) or 0 end

return times
