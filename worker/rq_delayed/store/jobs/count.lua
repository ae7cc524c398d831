#!lua flags=no-writes
-- Counts the jobs in each place.
-- args: queues.
local counts = {}
for i, queue in ipairs(args.queues) do
  counts[i] = named(require('jobs.places').count_all(queue))
end
return { queues = counts }
