#!lua flags=allow-oom
-- A step in handing back what a dead job process held. Its lease is kept for the next process.
-- args: id, number, cause, detail.
-- Invariant: it counts as a round trip, so it can't arrive late and take the next process's jobs, and no late
-- round trip of the dead process can claim after it.
local leases = require('leases.lease')

local lease = leases.load(args.id)
if not lease or args.number <= lease.last_number then return end
lease.last_number = args.number
local report = require('leases.hand_back').all(lease, args.cause, args.detail)
if report.has_more then
  call('HSET', lease.key, 'turn', args.number) -- `held` stays, as it says how many jobs died together
else
  if fits(lease.executions_key, 'hash') then leases.save(lease) end
  require('leases.watch').pass_on(lease)
end
return report
