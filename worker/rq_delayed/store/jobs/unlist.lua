#!lua flags=allow-oom
-- RQ's `Queue.remove`, for wherever a queued job waits. The job itself stays.
-- args: queue, id.
local jobs, places = require('jobs.job'), require('jobs.places')

local job = jobs.read(args.id, args.queue) or jobs.new(args.id, args.queue)
return { changed = (places.remove(job, 'lane') or places.remove(job, 'suspects') or places.remove(job, 'list')) and 1 }
