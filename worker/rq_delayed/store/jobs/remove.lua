#!lua flags=allow-oom
-- Cancels or deletes jobs as RQ does, which would unpickle each, and walk its queue's list for each.
-- args: those of selection.lua, state (in which they were selected), deletes, stops (running jobs too),
--       and for one id a receipt (optional).
local places, moves = require('jobs.places'), require('jobs.moves')
local selection, receipts = require('jobs.selection'), require('jobs.receipts')

if receipts.answer() then return { done = 1, changed = 1 } end
local bad_key = places.bad_key(args, 'list') or not args.deletes and places.bad_key(args, 'canceled')
if bad_key then return refusal(bad_key) end

local running = {}

local function remove_ended(job)
  local was_listed, was_there = selection.take_ended(job, args.state)
  if was_there or (was_listed and not job.status) then moves.delete(job) end
  return was_there or (was_listed and not job.status)
end

local function remove_unended(job)
  local is_running = job.status == 'started'
  if (is_running and not args.stops) or (job.origin and job.origin ~= args.queue) then return false end
  if args.state == 'waiting' then
    -- An earlier job may have left its id on the list.
    if places.has(job, 'scheduled') or job.status == 'deferred' and places.has(job, 'deferred') then return false end
  end
  job.is_listed = args.state == 'waiting'
  local place = places.take_out(job, not job.is_listed and (is_running or not job.status) and 'list')
  if not job.status or places.has_ended(job) then return place ~= nil end -- only its id was left
  if not (place or is_running) then
    is_running = places.has(job, 'running') -- under a status that a late save() has written
    -- A stock worker pops a job before it marks it as started.
    local may_be_popped = job.status == 'queued' and require('leases.workers').has_stock(args.queue)
    if (is_running and not args.stops) or (not is_running and may_be_popped) then return false end
  end

  if is_running then
    places.remove(job, 'running')
    job.keeps_slot = true -- in RQ's limiter, until its worker has let go of it
    running[#running + 1] = named({ id = job.id, worker = job.worker_name })
  end
  if args.deletes then
    moves.delete(job)
  else
    moves.cancel(job)
  end
  return true
end

local has_ended = places.has_ended({ status = args.state })
local progress = selection.change_each(has_ended and remove_ended or remove_unended)
-- A flow is removed with its last job.
if try('SISMEMBER', dq .. 'flows', args.queue) == 1 then require('flow.flow').load(args.queue) end
if progress.changed > 0 then receipts.keep(1) end
progress.running = running
return progress
