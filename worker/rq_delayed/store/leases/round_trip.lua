#!lua
-- A job process's round trip: it commits a batch of outcomes, and claims jobs.
-- args: an `Order` of round_trips.py, with lease, number, default_result_ttl, and is_full at Redis's maxmemory.
-- Returns a `Reply` of the same file.
-- Invariants: only the lease that holds an execution records it, and only once. A request that arrives
-- after its successor does nothing, and what a lost reply claimed is handed back by the next.
local leases, features, watch = require('leases.lease'), require('jobs.features'), require('leases.watch')

local lease, reply = leases.load(args.lease), { number = args.number, now = exact(now), missing = {} }
-- With a request, the script would stop at that key before any write.
if not lease or lease.is_closing or not (args.requests[1] or fits(lease.executions_key, 'hash')) then
  reply.next = 'gone'
  return reply
end
if args.number <= lease.last_number then return redis.error_reply('ERR a later round trip has overtaken this one') end
lease.last_number = args.number
features.add_for_lease(lease)

if args.requests[1] then require('jobs.commit').run(lease, args.requests, reply) end
if args.known then reply.has_strays = require('leases.hand_back').all_but(lease, args.known) end
if args.due == 'now' then require('jobs.promotion').for_watcher(args.queues, args.want, reply.missing) end

features.add_for_claim(args.queues)
reply.has_work_left = features.catch_up()
local claim = require('jobs.claim').run(lease, args, reply)
reply.next = watch.next_step(claim, args)
reply.due_in = reply.next == 'watch' and watch.due_in(args.queues)
features.run_for_all('after_claim', claim)

leases.save(lease, claim.is_suspended and 'suspended' or args.was_waiting and 'idle')
return reply
