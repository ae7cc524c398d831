#!lua
-- Fires the schedules that are due.
-- args: queues (whose stored schedules), group and digest (of the timer's own; optional), limit, and those of
--       plans.lua and runs.lua.
-- Returns a `Fired` of firing.py.
-- Invariant: each due time fires once, or is counted as skipped or missed. None fires early.
local times, records = require('schedules.times'), require('schedules.records')
local plans, runs = require('schedules.plans'), require('schedules.runs')

local MOST_NOTES = 10 -- on stored schedules, for the log
local left, reply = args.limit, { now = times.NOW, fired = 0, notes = {} }

local function visit(schedule)
  local state, queue = schedule.state, schedule.definition.queue
  local plan = plans.find(schedule)
  if not plan then return end
  local is_new_problem = plan.problem and plan.problem ~= state.problem
  plans.follow(schedule, plan, plan.missed or 0)
  plans.count_missed(schedule, queue)
  local has_fired = plan.due and runs.fire(schedule, plan)
  local is_skipped = plan.due and not has_fired
  if has_fired then
    state.runs, reply.fired = (state.runs or 0) + 1, reply.fired + 1
  elseif is_skipped then
    state.skipped = (state.skipped or 0) + 1
    count(of_queue('dq:v1:stats:', queue), 'runsSkipped', 1)
  end
  records.save(schedule)

  local is_notable = is_skipped or schedule.missed or is_new_problem
  if schedule.group or (is_notable and #reply.notes < MOST_NOTES) then
    reply.notes[#reply.notes + 1] = named({
      name = schedule.name,
      job = has_fired and state.lastJob,
      skipped = is_skipped and plan.due,
      missed = schedule.missed,
      problem = plan.problem,
    })
  end
end

local function fire_due(queue, group)
  local key = times.key(queue, group)
  if left == 0 or records.bad_key(group) then return end
  local due = try('ZRANGEBYSCORE', key, '-inf', times.NOW, 'WITHSCORES', 'LIMIT', 0, left) or NONE
  for i = 1, #due, 2 do
    if records.is_spent() then break end
    local schedule = records.read(due[i], group, tonumber(due[i + 1]))
    if schedule.state and schedule.definition then
      visit(schedule)
    else
      later('ZREM', key, due[i])
    end
    left = left - 1
  end
end

local is_in_force = args.group and try('HGET', dq .. 'schedules-lead:' .. args.group, 'digest') == args.digest
if is_in_force then fire_due(nil, args.group) end
for _, queue in ipairs(times.among(args.queues)) do
  fire_due(queue)
end
flush()

reply.questions = plans.questions
if not records.bad_key() then reply.next_stored = times.earliest(args.queues) end
if is_in_force and not records.bad_key(args.group) then
  reply.next_declared = times.first(times.key(nil, args.group))
end
return reply
