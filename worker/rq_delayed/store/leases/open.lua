#!lua flags=allow-oom
-- Opens a lease, before its first process claims. A repeat only renews it.
-- args: id, terms, registration (the fields of RQ's worker).
-- Returns the epoch: a mark that changes only if Redis loses its data.
local leases = require('leases.lease')

local bad_key, key = leases.bad_key(), dq .. 'lease:' .. args.id
if bad_key then return refusal(bad_key) end
if call('EXISTS', key) == 0 then
  call('HSET', key, 'terms', args.terms, 'registration', args.registration)
  call('HSET', key, 'turn', 0, 'held', 0, 'busy', 0, 'changed', exact(now), 'retired', '')
  require('leases.workers').register(leases.load(args.id))
end
call('ZADD', dq .. 'leases', exact(now + leases.SECONDS), args.id)
call('HSETNX', dq .. 'state', 'epoch', exact(now))
return { epoch = call('HGET', dq .. 'state', 'epoch') }
