#!lua flags=allow-oom
-- A step in giving a lease's running jobs the heartbeat that RQ's tools show.
-- args: id, cursor.
local split, timestamp = require('leases.executions').split, require('jobs.timestamp')

local cursor, held = unpack(try('HSCAN', dq .. 'held:' .. args.id, args.cursor, 'COUNT', 500) or { '0', NONE })
for i = 1, #held, 2 do
  local job, record = rq .. 'job:' .. split(held[i]), rq .. 'execution:' .. held[i]
  if call('EXISTS', job, record) == 2 then
    try('HSET', job, 'last_heartbeat', timestamp)
    try('HSET', record, 'last_heartbeat', exact(now))
  end
end
return { cursor = cursor }
