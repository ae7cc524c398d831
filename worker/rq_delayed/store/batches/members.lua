-- Follows a batch's members through our own scripts. sweep.lua sees to what RQ's tools do with them.
local batches, ending = require('batches.batch'), require('batches.ending')
local members = { ignores_finish = true } -- the request of a commit has the member's `batch` too

local IS_END = { finished = 'finished', failed = 'failed', stopped = 'failed', canceled = 'canceled' }
local WAITS = { list = true, scheduled = true, limiter = true }

-- How a member has ended, if it has. `if_gone` is for one whose id has no job, or another.
function members.judge(batch, id, if_gone)
  local job, places = require('jobs.job').read(id), require('jobs.places')
  if not (job and job.batch == batch.id) then return if_gone end
  -- The status alone may be what a late `save()` has written.
  return IS_END[job.status] and places.has_ended({ status = places.find(job) or job.status }) and IS_END[job.status],
    job
end

function members.before_start(job, claim)
  local batch = batches.load(job.batch)
  if batch and batch.canceled and not require('jobs.places').bad_key(job, 'canceled') then
    require('jobs.moves').cancel(job)
    claim.has_more = true -- its callback, perhaps
    return 'moved'
  end
  if batch and batches.has_bad_ends(batch) then ending.note_return(batch, job.id) end -- RQ may have requeued it
end

function members.on_move(job, to)
  local batch = job.batch and to ~= 'finished' and batches.load(job.batch)
  if not batch then return end
  if WAITS[to] then return batches.has_bad_ends(batch) and ending.note_return(batch, job.id) end
  -- One that gives its id to another job while it runs ends with that run.
  local is_cut_short = to == 'deleted' and not (IS_END[job.status] or job.status == 'started')
  if is_cut_short or IS_END[to] then ending.note_end(batch, job.id, IS_END[to] or 'canceled') end
end

function members.on_end(job, outcome)
  local batch = outcome.batch and IS_END[outcome.kind] and batches.load(outcome.batch)
  if batch then ending.note_end(batch, job.id, IS_END[outcome.kind]) end
end

function members.on_unrecorded(job, outcome, _, answer)
  local batch = outcome.batch and (answer == 'superseded' or answer == 'disowned') and batches.load(outcome.batch)
  local state = batch and members.judge(batch, job.id, answer == 'superseded' and IS_END[outcome.kind] or 'canceled')
  if state then ending.note_end(batch, job.id, state) end
end

return members
