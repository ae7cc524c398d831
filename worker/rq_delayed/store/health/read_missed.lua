#!lua flags=no-writes
-- Reads the schedules that have missed a run, and have had none since, but for the one that fired as they did.
local records, recent = require('schedules.records'), require('health.recent')

local noted, found = try('ZREVRANGE', recent.MISSED, 0, -1, 'WITHSCORES') or NONE, {}
for i = 1, #noted, 2 do
  local group, name = unpack(cjson.decode(noted[i]))
  local schedule, at =
    not records.is_spent() and records.read(name, group ~= '' and group or nil), tonumber(noted[i + 1])
  local state = schedule and schedule.definition and schedule.state
  if state and state.missed and not state.suspended and (state.lastDue or 0) <= at * 1000 then
    found[#found + 1] = named({ name = name, queue = schedule.definition.queue, missed = state.missed, at = at })
  end
end
return { schedules = found }
