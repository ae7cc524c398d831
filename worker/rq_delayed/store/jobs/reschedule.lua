#!lua
-- Gives a job that has not started a new due time.
-- args: id, score, and a receipt.
local places, receipts = require('jobs.places'), require('jobs.receipts')

if receipts.answer() then return { is_moved = true } end
local job = require('jobs.job').read(args.id)
if not (job and job.origin) then return end
local bad_key = places.bad_key(job, 'scheduled')
if bad_key then return refusal(bad_key) end
if job.status == 'canceled' then return { status = job.status } end

-- Where the job is decides, not its status: a stock worker pops a job before it marks it as started.
if places.has(job, 'deferred') and not places.has(job, 'scheduled') then
  require('dependents.delay').set(job, args.score)
elseif places.take_out(job, job.status == 'started' and 'list') then
  require('jobs.moves').schedule(job, args.score)
else
  return { status = job.status == 'queued' and 'started' or job.status }
end
receipts.keep(1)
return { is_moved = true }
