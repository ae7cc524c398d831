#!lua flags=allow-oom
-- A step in giving a lease's running jobs the records and the heartbeat that RQ's tools show.
-- args: id, cursor.
local executions, timestamp = require('leases.executions'), require('jobs.timestamp')

local lease = require('leases.lease').load(args.id)
if not lease then return end
if args.cursor == '0' then call('HDEL', lease.key, 'deferred') end
local cursor, held = unpack(try('HSCAN', lease.executions_key, args.cursor, 'COUNT', 200) or { '0', NONE })
for i = 1, #held, 2 do
  local _, job = executions.ownership(lease, held[i + 1], held[i], true)
  if call('EXISTS', job.hash, executions.key(job)) == 2 then
    try('HSET', job.hash, 'last_heartbeat', timestamp)
    try('HSET', executions.key(job), 'last_heartbeat', exact(now))
  end
  if require('jobs.lists').is_spent() then
    call('HSET', lease.key, 'deferred', 1) -- the next renewal sees to the others
    break
  end
end
return { cursor = cursor }
