#!lua flags=no-writes
-- Counts the jobs in some places.
-- args: queues, places.
-- Returns for each place the queues that have jobs there, each followed by its count.
local counts = {}
for i, place in ipairs(args.places) do
  counts[i] = require('jobs.places').count_each(args.queues, place)
end
return { places = counts }
