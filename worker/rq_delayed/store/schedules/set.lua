#!lua
-- Stores schedules, or changes them. Sending it again changes nothing more.
-- args: entries, with a name each of their own, and those of plans.lua.
-- Returns the questions for those that it has left alone; and for a single entry, its state.
local times, records, stored = require('schedules.times'), require('schedules.records'), require('schedules.stored')

local is_checked, schedule = {}, nil
for _, entry in ipairs(args.entries) do
  local queue = entry.definition.queue
  local bad_key = not is_checked[queue] and records.bad_key(nil, queue)
  if bad_key then return refusal(bad_key) end
  is_checked[queue] = true
end
for _, entry in ipairs(args.entries) do
  schedule = stored.set(entry)
end
local state = #args.entries == 1 and schedule and schedule.state
return {
  now = times.NOW,
  questions = require('schedules.plans').questions,
  state = state and cjson.encode(state),
  last_status = state and records.last_status(state),
}
