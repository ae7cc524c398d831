#!lua flags=allow-oom
-- One step through RQ's set of queues, which notes those that nobody serves.
-- args: cursor, count (about how many to look at), queues (this timer's own).
-- Invariant: its work, and the set that it keeps, are bounded however many queues there are.
local unserved = require('load.unserved')

local MOST_KEPT = 1000

local noted = try('ZRANGE', unserved.KEY, 0, unserved.MOST_LISTED - 1) or NONE
for _, queue in ipairs(noted) do
  if not unserved.is_so(queue) then call('ZREM', unserved.KEY, queue) end
end

local cursor, members = unpack(try('SSCAN', rq .. 'queues', args.cursor, 'COUNT', args.count) or { '0', NONE })
local room = MOST_KEPT - (noted[1] and call('ZCARD', unserved.KEY) or 0)
for _, member in ipairs(members) do
  local queue = member:sub(#rq + #'queue:' + 1)
  if not unserved.is_so(queue) then
    if #noted == unserved.MOST_LISTED then later('ZREM', unserved.KEY, queue) end -- it may be further back
  elseif room > 0 then
    room = room - (try('ZADD', unserved.KEY, 'NX', exact(now), queue) or 0)
  end
end
return { cursor = cursor }
