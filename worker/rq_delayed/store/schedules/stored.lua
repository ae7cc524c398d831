-- Changes the schedules that the app stores. A function that returns false lacks a plan, and has written nothing.
local times, records, plans = require('schedules.times'), require('schedules.records'), require('schedules.plans')
local stored = {}

local STATES, CALLS = records.keys()

local function unlist(name, queue)
  later('ZREM', times.key(queue), name)
  later('ZREM', times.names_key(queue), name)
end

-- One that had stopped, for whatever reason, goes on from now.
local function save(schedule, is_retimed)
  local state = schedule.state
  if not (schedule.look_at or is_retimed) and records.may_fire(schedule) then
    state.cursor = math.max(state.cursor, times.NOW)
    schedule.look_at = state.cursor + 1
  end
  plans.count_missed(schedule, schedule.definition.queue)
  records.save(schedule)
  local is_due_soon = schedule.look_at and schedule.look_at < times.NOW + 1000
  if is_due_soon then wake(dq .. 'timer-bell:' .. schedule.definition.queue) end
end

-- `entry` is an `Entry` of stored.py. Returns the schedule.
function stored.set(entry)
  local schedule = records.find(entry.name) or { name = entry.name, state = {} }
  local state, before, packed = schedule.state, schedule.definition, cmsgpack.pack(entry.definition)
  local is_retimed, suspended = state.timing ~= entry.timing, state.suspended
  if entry.suspend ~= nil then suspended = entry.suspend or nil end
  if packed == schedule.packed and suspended == state.suspended and not is_retimed then return schedule end
  if (is_retimed or suspended) and not plans.write_off(schedule, times.NOW) then return false end

  if is_retimed then
    local dealt_with = state.cursor and state.cursor <= times.NOW and state.cursor or state.lastDue or 0
    state.cursor = math.max(entry.after, entry.is_from_start and dealt_with or times.NOW)
    state.timing, state.rule, state.problem, schedule.look_at = entry.timing, entry.rule, nil, entry.next
  end
  local queue = entry.definition.queue
  if before and before.queue ~= queue then unlist(entry.name, before.queue) end
  later('HSET', CALLS, entry.name, packed)
  later('ZADD', times.names_key(), 0, entry.name)
  later('ZADD', times.names_key(queue), 0, entry.name)
  later('SADD', rq .. 'queues', rq .. 'queue:' .. queue)
  state.suspended, schedule.definition = suspended, entry.definition
  save(schedule, is_retimed)
  return schedule
end

function stored.suspend(schedule, is_suspended)
  if is_suspended and not plans.write_off(schedule, times.NOW) then return false end
  if is_suspended ~= (schedule.state.suspended or false) then
    schedule.state.suspended = is_suspended or nil
    save(schedule)
  end
  return true
end

-- Returns whether there was one.
function stored.delete(name)
  local definition = records.read(name).definition
  if definition then unlist(name, definition.queue) end
  later('ZREM', times.names_key(), name)
  later('HDEL', CALLS, name)
  return try('HDEL', STATES, name) == 1
end

return stored
