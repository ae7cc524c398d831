#!lua flags=no-writes
-- A step through one of a batch's sets.
-- args: id, state, cursor.
-- Returns the cursor, and a `Member` of batches.py for each id that is still its member's.
local batches, jobs = require('batches.batch'), require('jobs.job')

local batch, found = batches.load(args.id), {}
local scanned = batch and try('SSCAN', batches.set_of(batch, args.state), args.cursor, 'COUNT', 200) or { '0', NONE }
for _, id in ipairs(scanned[2]) do
  local job = jobs.read(id)
  if job and job.batch == batch.id then
    found[#found + 1] = named({ id = id, queue = job.queue, status = job.status })
  end
end
return { cursor = scanned[1], members = found }
