#!lua flags=no-writes
-- Reads schedules, until they have taken enough bytes.
-- args: names, group (optional), with_calls (also the bytes of their jobs).
-- Returns how many names it has `read`, and a `Record` of records.py for each that has a schedule.
local records, lock = require('schedules.records'), require('jobs.scheduler_lock')

local bad_key = records.bad_key(args.group)
if bad_key then return refusal(bad_key) end

local now_ms, found, read = require('schedules.times').NOW, {}, 0
local has_lead = args.group and call('EXISTS', dq .. 'schedules-lead:' .. args.group) == 1
while read < #args.names and not records.is_spent() do
  read = read + 1
  local schedule = records.read(args.names[read], args.group)
  local state, definition = schedule.state, schedule.definition
  if definition and (state or definition.problem) then
    if not args.with_calls then
      definition.fields, definition.meta = nil, nil
    end
    local last_status = state and records.last_status(state)
    found[#found + 1] = named({
      name = schedule.name,
      group = args.group,
      now = now_ms,
      stored_state = state and cjson.encode(state),
      definition = named(definition),
      last_status = last_status,
      last_ended_at = last_status and records.last_end(state, last_status),
      has_timer = has_lead or not args.group and lock.is_ours(definition.queue),
    })
  end
end
return { read = read, records = found }
