-- Makes a schedule's runs. Each is an ordinary job, of the bytes in its definition.
-- args: seed, from which the jobs' ids count.
local jobs, places, records = require('jobs.job'), require('jobs.places'), require('schedules.records')
local runs = {}

local made, is_listed = 0, {}

-- As `meta_template` in rq_adapter/templates.py has prepared it.
local function meta_of(definition, due_text)
  local at, width = definition.due_at, definition.due_width
  if not at then return definition.meta end
  return definition.meta:sub(1, at) .. due_text:sub(1, width - 1) .. 'Z' .. definition.meta:sub(at + width + 1)
end

local function enqueue(job, definition, time, label)
  local created_at, fields = require('jobs.timestamp'), definition.fields
  local meta, run = meta_of(definition, time.text), created_at .. label
  if definition.key then
    job.key, job.is_special = definition.key, true
    fields[#fields + 1] = 'dq:v1:key'
    fields[#fields + 1] = created_at .. ' ' .. job.key
  end
  if places.bad_key(job, 'list') then
    call('HSET', job.hash, 'created_at', created_at, 'meta', meta, 'dq:v1:schedule', run, unpack(fields))
    return require('jobs.moves').put_off(job)
  end
  -- stylua: ignore
  places.put(job, 'list', definition.at_front and 'front', 'created_at', created_at, 'meta', meta, 'dq:v1:schedule', run,
    'enqueued_at', created_at, 'dq:v1:due', time.seconds, unpack(fields))
  if definition.ttl then call('EXPIRE', job.hash, definition.ttl) end
end

-- Fires the run of `time`, a `due_time` of firing.py, unless the policy skips it. Returns whether it has.
-- The caller saves the state.
function runs.fire(schedule, time)
  local state, definition = schedule.state, schedule.definition
  if state.lastJob and (definition.forbids_overlap or state.outcomeDue ~= state.lastDue) then
    local status = records.last_status(state)
    if status and places.has_ended({ status = status }) then
      state.outcomeAt = records.last_end(state, status)
      state.outcome, state.outcomeDue = status, state.lastDue -- RQ's own workers don't tell
    elseif status and definition.forbids_overlap then
      return false
    elseif not status and state.outcomeDue ~= state.lastDue then
      state.outcome, state.outcomeDue, state.outcomeAt = 'unknown', state.lastDue, nil
    end
  end
  made = made + 1
  local queue, id = definition.queue, string.format('%s-%s-%08x', schedule.name, time.stamp, args.seed + made)
  is_listed[queue] = is_listed[queue] or try('SADD', rq .. 'queues', rq .. 'queue:' .. queue)
  local label = string.format(' %.0f %s ', time.due, schedule.name) .. (schedule.group or '')
  enqueue(jobs.new(id, queue), definition, time, label)
  state.lastDue, state.lastJob = time.due, id
  return true
end

return runs
