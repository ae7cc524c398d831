#!lua flags=allow-oom
-- Stores the progress of running jobs, or their logs.
-- args: lease, entries: {execution, field, value...}...
-- Invariant: only an attempt that owns its job writes.
local lease, executions = require('leases.lease').load(args.lease), require('leases.executions')

for _, entry in ipairs(lease and args.entries or NONE) do
  local answer, job = executions.ownership(lease, try('HGET', lease.executions_key, entry[1]), entry[1], true)
  if answer == 'owned' and entry[2] then call('HSET', job.hash, unpack(entry, 2)) end
end
