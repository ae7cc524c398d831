#!lua flags=allow-oom
-- Renews a supervisor's leases.
-- args: ids, retired (the token to echo), problems (by id: why it takes no jobs), is_draining.
-- Returns a `Renewal` of lease.py.
-- Invariant: a lease that was closed is never made again.
local leases = require('leases.lease')

local bad_key = leases.bad_key()
if bad_key then return refusal(bad_key) end
local gone, stops, deferring = {}, {}, {}
for _, id in ipairs(args.ids) do
  local lease = leases.load(id)
  if lease and not lease.is_closing then
    call('ZADD', dq .. 'leases', exact(now + leases.SECONDS), id)
    call('HSET', lease.key, 'problem', args.problems[id] or '', 'retired', args.retired)
    if args.is_draining then call('HSET', lease.key, 'draining', 1) end
    require('leases.workers').beat(lease)
    if lease.held > 0 then require('leases.terminations').find_stops(lease, stops) end
    if lease.held > 0 and lease.was_marked_deferred then deferring[#deferring + 1] = id end
  else
    gone[#gone + 1] = id
  end
end
return { epoch = call('HGET', dq .. 'state', 'epoch'), gone = gone, stops = stops, deferring = deferring }
