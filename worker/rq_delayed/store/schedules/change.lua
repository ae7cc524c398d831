#!lua flags=allow-oom
-- Suspends, resumes or deletes a stored schedule.
-- args: name, action, and those of plans.lua.
-- Returns whether there was one.
local records, stored = require('schedules.records'), require('schedules.stored')

local bad_key = records.bad_key()
if bad_key then return refusal(bad_key) end
if args.action == 'delete' then return { was_found = stored.delete(args.name) } end

local schedule = records.find(args.name)
if schedule then stored.suspend(schedule, args.action == 'suspend') end
return {
  was_found = schedule and true,
  now = require('schedules.times').NOW,
  questions = require('schedules.plans').questions,
}
