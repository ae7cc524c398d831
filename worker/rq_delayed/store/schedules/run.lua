#!lua
-- Fires an extra run of a schedule, which moves neither its cursor nor its counts.
-- args: name, group (optional), time, ignore_suspend, a receipt, and those of runs.lua.
--       file (optional): digest, set_digest and definition. Without it, a declared schedule needs a live timer.
-- Returns an `answer`: fired, skipped, suspended, unknown, differs, no_timer or problem.
local records, receipts = require('schedules.records'), require('jobs.receipts')

local schedule, file = records.read(args.name, args.group), args.file
local state, definition = schedule.state, file and file.definition or schedule.definition
local answered = receipts.answer()
if answered then return { answer = 'fired', job = answered, queue = definition and definition.queue } end

local in_force = args.group and try('HGET', dq .. 'schedules-lead:' .. args.group, 'digest')
if file and in_force and in_force ~= file.set_digest then return { answer = 'differs' } end
if definition and definition.problem then return { answer = 'problem', problem = definition.problem } end
if not (state and definition) then return { answer = 'unknown' } end
if file and state.digest ~= file.digest then return { answer = 'differs' } end
if args.group and not (file or in_force) then return { answer = 'no_timer' } end
if state.suspended and not args.ignore_suspend then return { answer = 'suspended' } end

schedule.definition = definition
if not require('schedules.runs').fire(schedule, args.time) then return { answer = 'skipped', job = state.lastJob } end
records.save_state(schedule)
receipts.keep(state.lastJob)
return { answer = 'fired', job = state.lastJob, queue = definition.queue }
