-- Keeps how and when a schedule's latest run has ended, for longer than that job lasts.
-- A run's `schedule` is "<due> <name> <group>", where the group of a stored schedule is empty.
local records = require('schedules.records')
local outcomes = { ignores_finish = true } -- the request of a commit has the run's `schedule` too

local IS_END = { finished = true, failed = true, stopped = true }

local function keep(job, run, outcome)
  local due, name, group = run:match('^(%d+) (%S+) (.*)$')
  group = group ~= '' and group or nil
  local state = name and records.read_state(name, group)
  if not (state and state.lastJob) then return end
  if job.id ~= state.lastJob and tonumber(due) < (state.outcomeDue or 0) then return end
  state.outcome, state.outcomeDue, state.outcomeAt = outcome, tonumber(due), require('jobs.timestamp')
  try('HSET', (records.keys(group)), name, cjson.encode(state))
end

function outcomes.on_end(job, outcome)
  if outcome.schedule and IS_END[outcome.kind] then keep(job, outcome.schedule, outcome.kind) end
end

function outcomes.on_move(job, to)
  local is_cut_short = to == 'deleted' and not require('jobs.places').has_ended(job)
  if job.schedule and (is_cut_short or to == 'canceled' or to == 'failed') then keep(job, job.schedule, to) end
end

return outcomes
