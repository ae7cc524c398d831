#!lua flags=no-writes
-- Finds the deferred jobs that will never be released.
-- args: ids. It may look at only the first of them.
local jobs, parents = require('jobs.job'), require('dependents.parents')

local stranded, done = {}, 0
parents.looks_left = 2000
while args.ids[done + 1] and parents.looks_left > 0 do
  done = done + 1
  local job = jobs.read(args.ids[done])
  parents.looks_left = parents.looks_left - 4
  if job and job.status ~= 'canceled' and parents.is_stranded(job) then stranded[#stranded + 1] = job.id end
end
return { done = done, stranded = stranded }
