-- What a schedule owes, as model/plans.py works it out. Schedules that are due together ask the same question, so
-- a burst takes few plans. A script that lacks one leaves that schedule alone, and its reply has the question.
-- args: plans (by question; optional).
local times = require('schedules.times')
local plans = { questions = {} }

local NO_BOUNDS = '0 0'
local given, is_asked = args.plans or NONE, {}

function plans.find(schedule)
  local state = schedule.state
  -- After a problem the score is only a time to try again.
  local after = state.problem and state.cursor or math.max(state.cursor, schedule.look_at - 1)
  local bounds = schedule.definition and schedule.definition.bounds or NO_BOUNDS
  local question = string.format('%.0f %s %s', after, bounds, state.rule or '')
  local plan = given[question]
  -- After a failover, the plan may be from a clock that was ahead.
  if plan and (plan.cursor <= times.NOW or plan.cursor == after) then return plan end
  if not is_asked[question] then table.insert(plans.questions, question) end
  is_asked[question] = true
end

-- Changes only the table.
function plans.follow(schedule, plan, missed)
  local state = schedule.state
  state.cursor, state.problem, schedule.look_at = plan.cursor, plan.problem, plan.next
  if missed == 0 then return end
  state.missed, schedule.missed = (state.missed or 0) + missed, (schedule.missed or 0) + missed
end

-- Before a schedule is retimed or suspended: what has fallen due by `moment` and not fired counts as missed.
-- Returns false if that takes a plan. Changes only the table.
function plans.write_off(schedule, moment)
  if schedule.look_at and schedule.state.problem then schedule.look_at = schedule.state.cursor + 1 end
  while schedule.look_at and schedule.look_at <= moment do
    local plan = plans.find(schedule)
    if not plan then return false end
    plans.follow(schedule, plan, (plan.missed or 0) + (plan.due and 1 or 0))
    if plan.problem then break end
  end
  return true
end

function plans.count_missed(schedule, queue)
  if not schedule.missed then return end
  count(of_queue('dq:v1:stats:', queue), 'runsMissed', schedule.missed)
  require('health.recent').note_missed(schedule)
end

return plans
