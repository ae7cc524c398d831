#!lua flags=allow-oom
-- Opens a lease, before its first process claims. A repeat only renews it.
-- args: id, terms, registration (the fields of RQ's worker).
-- Returns the epoch: a mark that changes only if Redis loses its data.
--#use lease registration

local bad_key = bad_lease_key()
if bad_key then return refusal(bad_key) end
local key = dq .. 'lease:' .. args.id
if call('EXISTS', key) == 0 then
  call('HSET', key, 'terms', args.terms, 'registration', args.registration,
    'turn', 0, 'held', 0, 'busy', 0, 'changed', exact(now), 'retired', '')
  register(load_lease(args.id))
  flush()
end
call('ZADD', dq .. 'leases', exact(now + LEASE_SECONDS), args.id)
call('HSETNX', dq .. 'state', 'epoch', exact(now))
return call('HGET', dq .. 'state', 'epoch')
