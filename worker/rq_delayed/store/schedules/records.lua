-- A schedule in Redis. The app stores one, or timers declare it, as one of their group's.
--   stored-schedules, schedules:<group>             hashes: name -> its state, as JSON. See `State` in records.py
--   stored-schedule-calls, schedule-calls:<group>   hashes: name -> its definition, as MessagePack. See `Definition`
-- Scripts see it as a table of name, group, state, definition, and `look_at`, its score in times.lua.
local times = require('schedules.times')
local records = {}

local STORED, STORED_CALLS = dq .. 'stored-schedules', dq .. 'stored-schedule-calls'
local bytes_left = 1024 * 1024 -- Lua copies every byte that passes through it

function records.is_spent() return bytes_left <= 0 end

function records.keys(group)
  if not group then return STORED, STORED_CALLS end
  return dq .. 'schedules:' .. group, dq .. 'schedule-calls:' .. group
end

-- Returns the key that keeps these schedules from being changed, if one is of the wrong type.
function records.bad_key(group, queue)
  local states, calls = records.keys(group)
  local sets = group and { times.key(nil, group) }
    or queue and { times.key(queue), times.names_key(queue), times.names_key() }
  for _, key in ipairs(sets or NONE) do
    if not fits(key, 'zset') then return key end
  end
  return not fits(states, 'hash') and states or not fits(calls, 'hash') and calls
end

local function decode(read, stored)
  if not stored then return nil end
  local is_sound, value = pcall(read, stored)
  return is_sound and type(value) == 'table' and value or nil
end

function records.read_state(name, group) return decode(cjson.decode, try('HGET', (records.keys(group)), name)) end

-- Its state or its definition is nil if Redis has none. `packed` is the definition as it is stored.
function records.read(name, group, look_at)
  local states, calls = records.keys(group)
  local packed = try('HGET', calls, name)
  bytes_left = bytes_left - (packed and #packed or 0)
  return {
    name = name,
    group = group,
    look_at = look_at,
    packed = packed,
    state = decode(cjson.decode, try('HGET', states, name)),
    definition = decode(cmsgpack.unpack, packed),
  }
end

-- Returns nil if there is no such schedule.
function records.find(name, group)
  local schedule = records.read(name, group)
  if not (schedule.state and schedule.definition) then return nil end
  schedule.look_at = tonumber(try('ZSCORE', times.key(schedule.definition.queue, group), name) or '')
  return schedule
end

function records.may_fire(schedule)
  local most = schedule.definition.max_runs
  return not schedule.state.suspended and not (most and (schedule.state.runs or 0) >= most)
end

function records.save_state(schedule)
  later('HSET', (records.keys(schedule.group)), schedule.name, cjson.encode(schedule.state))
end

-- Stores its state, and when to look at it next.
function records.save(schedule)
  records.save_state(schedule)
  local key = times.key(schedule.definition.queue, schedule.group)
  if schedule.look_at and records.may_fire(schedule) then return later('ZADD', key, schedule.look_at, schedule.name) end
  schedule.look_at = nil
  later('ZREM', key, schedule.name)
end

function records.last_status(state) return state.lastJob and try('HGET', rq .. 'job:' .. state.lastJob, 'status') end

-- When the last run has ended with this status, if that is known. A job has no field for when it was canceled.
function records.last_end(state, status)
  if status ~= 'canceled' then return try('HGET', rq .. 'job:' .. state.lastJob, 'ended_at') or nil end
  return state.outcome == status and state.outcomeDue == state.lastDue and state.outcomeAt or nil
end

return records
