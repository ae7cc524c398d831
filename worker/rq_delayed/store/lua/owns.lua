#!lua flags=no-writes
-- args: lease, execution.
-- Returns 1 if that execution still owns its job.
--#use lease ownership

local lease = load_lease(args.lease)
local queue = lease and try('HGET', lease.held_key, args.execution)
return queue and ownership(lease, queue, args.execution, split(args.execution)) == 'owned' and 1 or 0
