#!lua flags=no-writes
-- Whether an execution still owns its job.
-- args: lease, execution.
local lease = require('leases.lease').load(args.lease)
local queue = lease and try('HGET', lease.executions_key, args.execution)
return { is_owned = require('leases.executions').ownership(lease, queue, args.execution, true) == 'owned' }
