-- For scripts that change jobs which a person has selected earlier.
-- args: queue, ids, marks (optional: a job whose mark has changed since is left alone).
local jobs, places, lists = require('jobs.job'), require('jobs.places'), require('jobs.lists')
local selection = {}

-- Calls `change` with each job, or with one of which nothing is known if only its id is left.
-- Returns a `Progress` of changes.py.
function selection.change_each(change)
  local progress = { done = 0, changed = 0 }
  if args.ids[2] then lists.expect_many() end
  for i, id in ipairs(args.ids) do
    if lists.is_spent() then break end
    local job = jobs.read(id, args.queue)
    if (not args.marks or args.marks[i] == jobs.mark_of(job)) and change(job or jobs.new(id, args.queue)) then
      progress.changed = progress.changed + 1
    end
    progress.done = i
  end
  return progress
end

-- Removes a job's entry from the registry of an ended state. Returns whether it had one, and whether that was
-- the job's place: RQ leaves the entry when an id is used again.
function selection.take_ended(job, place)
  if not places.remove(job, place) then return false end
  if not job.status then return true, false end
  if places.has_ended(job) then
    local is_its_state = job.status == place or (job.status == 'stopped' and place == 'failed')
    return true, is_its_state and not (job.origin ~= job.queue and places.has(job, place))
  end
  local popped = rq .. 'queue:' .. (job.origin or job.queue) .. ':intermediate' -- by a stock worker
  return true, not (places.find(job) or lists.position(popped, job.id))
end

return selection
