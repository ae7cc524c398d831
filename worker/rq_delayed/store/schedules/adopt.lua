#!lua
-- Takes one job over from the package rq-scheduler, in one step: it is either theirs or ours.
-- args: set (theirs), id, score (as it was read), and either entry, for a recurring job, or due, for a single one.
-- Returns an `answer`: taken, changed (since it was read), or name_in_use.
local jobs, places, records = require('jobs.job'), require('jobs.places'), require('schedules.records')

local job = jobs.read(args.id)
if not job or tonumber(call('ZSCORE', args.set, args.id) or '') ~= args.score then return { answer = 'changed' } end
local bad_key = args.entry and records.bad_key(nil, job.queue) or places.bad_key(job, 'scheduled')
if bad_key then return refusal(bad_key) end
if args.entry and records.find(args.entry.name) then return { answer = 'name_in_use' } end

call('ZREM', args.set, args.id)
if args.entry then
  require('schedules.stored').set(args.entry)
  -- That package uses one job for every run. One that has never run is in no list, and would stay for ever.
  if job.status == 'scheduled' and not places.has(job, 'scheduled') then call('UNLINK', job.hash) end
else
  require('jobs.moves').schedule(job, args.due)
  try('SADD', rq .. 'queues', rq .. 'queue:' .. job.queue)
end
return { answer = 'taken' }
