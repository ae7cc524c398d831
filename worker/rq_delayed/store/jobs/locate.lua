#!lua flags=no-writes
-- Reads where one job is, and some fields of its hash. Those that an earlier job with its id has left are not its.
-- args: id, fields, most_bytes (a longer value is left out).
local jobs = require('jobs.job')

local job = jobs.read(args.id)
if not (job and job.origin) then return end
local leftovers, fields = jobs.drop_leftovers(job), {}
for _, field in ipairs(args.fields) do
  local size = leftovers[field] and 0 or call('HSTRLEN', job.hash, field)
  if size > 0 and size <= args.most_bytes then
    fields[#fields + 1] = field
    fields[#fields + 1] = call('HGET', job.hash, field)
  end
end
return { queue = job.origin, status = job.status, place = require('jobs.places').find(job), fields = fields }
