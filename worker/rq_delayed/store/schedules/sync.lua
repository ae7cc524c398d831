#!lua flags=allow-oom
-- Makes a timer's schedules its group's, unless a live timer has newer ones.
--   schedules-lead:<group>   hash: generation and digest of the set in force. It expires with its last timer
--   schedule-groups          set: the groups that have had a timer lately
-- args: group, generation, digest (of the whole set), size (of that set), and those of plans.lua.
--       entries (optional): each an `Entry` of groups.py.
-- Returns a `Synced` of groups.py. If it needs the entries or a plan, it has written nothing.
-- Invariant: a cursor never moves back, and only a change of timing moves it.
local times, records, plans = require('schedules.times'), require('schedules.records'), require('schedules.plans')

local LEAD_SECONDS = 3
local LISTED_SECONDS = 600 -- how long the definitions outlast their last timer. The states stay
-- In a rollout, a run may have fallen due that the old timers have not fired yet.
local HANDOVER_MS = 1000

local group, lead = args.group, dq .. 'schedules-lead:' .. args.group
local states, calls = records.keys(group)
local bad_key = records.bad_key(group)
if bad_key then return refusal(bad_key) end

local generation, digest = unpack(call('HMGET', lead, 'generation', 'digest'))
if digest and digest ~= args.digest and tonumber(generation) >= args.generation then
  return { states = call('HGETALL', states) }
end
if not args.entries and (digest ~= args.digest or call('HLEN', calls) ~= args.size) then
  return { is_in_force = true, needs_entries = true }
end

-- Returns nil if it lacks a plan.
local function bring_up_to_date(entry)
  local state = records.read_state(entry.name, group) or { cursor = times.NOW, skipped = 0 }
  local schedule = { name = entry.name, group = group, state = state, definition = entry.definition }
  if state.rule_digest ~= state.digest then state.rule = nil end -- a timer that keeps no rule has edited it
  if state.digest ~= entry.digest and (state.rule ~= entry.rule or state.suspended ~= entry.suspended) then
    local from = math.max(state.cursor, times.NOW - (digest and HANDOVER_MS or 0))
    schedule.look_at = state.rule and not state.suspended and state.cursor + 1 or nil
    if not plans.write_off(schedule, from) then return nil end
    state.cursor = math.max(state.cursor, from)
  end
  state.digest, state.rule, state.suspended, state.problem = entry.digest, entry.rule, entry.suspended, nil
  state.func, state.queue, state.file = entry.definition.func, entry.definition.queue, entry.file
  state.rule_digest = entry.digest
  schedule.look_at = state.cursor + 1
  return schedule
end

if args.entries then
  local schedules = {}
  for _, entry in ipairs(args.entries) do
    schedules[entry.name] = entry.rule and bring_up_to_date(entry) or nil
  end
  if plans.questions[1] then return { now = times.NOW, questions = plans.questions } end
  for _, name in ipairs(call('HKEYS', states)) do
    if not schedules[name] then call('HDEL', states, name) end
  end
  call('DEL', calls, times.key(nil, group))
  for _, entry in ipairs(args.entries) do
    call('HSET', calls, entry.name, cmsgpack.pack(entry.definition))
  end
  for _, schedule in pairs(schedules) do
    plans.count_missed(schedule, schedule.definition.queue)
    records.save(schedule)
  end
  flush()
end

call('HSET', lead, 'generation', math.max(args.generation, tonumber(generation) or 0), 'digest', args.digest)
call('EXPIRE', lead, LEAD_SECONDS)
if args.size > 0 then try('SADD', dq .. 'schedule-groups', group) end
for _, key in ipairs({ calls, times.key(nil, group), args.size > 0 and dq .. 'schedule-groups' or nil }) do
  call('EXPIRE', key, LISTED_SECONDS)
end
return { is_in_force = true, states = call('HGETALL', states), next = times.first(times.key(nil, group)) }
