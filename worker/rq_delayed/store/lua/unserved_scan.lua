#!lua flags=allow-oom
-- One step through RQ's set of queues, which notes those that nobody serves.
-- args: cursor, count (about how many to look at), queues (this timer's own).
-- Returns the next cursor.
-- Invariant: its work, and the set that it keeps, are bounded however many queues there are.
--#use unserved

local MOST_KEPT = 1000
local own, prefix = as_set(args.queues), rq .. 'queue:'

local noted = try('ZRANGE', UNSERVED, 0, MOST_UNSERVED_LISTED - 1) or {}
for _, queue in ipairs(noted) do
  if own[queue] or not is_unserved(queue) then call('ZREM', UNSERVED, queue) end
end

local cursor, members = unpack(try('SSCAN', rq .. 'queues', args.cursor, 'COUNT', args.count) or {'0', {}})
local room = MOST_KEPT - (#noted > 0 and call('ZCARD', UNSERVED) or 0)
for _, member in ipairs(members) do
  local queue = member:sub(#prefix + 1)
  if own[queue] or not is_unserved(queue) then
    if #noted == MOST_UNSERVED_LISTED then later('ZREM', UNSERVED, queue) end -- it may be further back
  elseif room > 0 then
    room = room - (try('ZADD', UNSERVED, 'NX', exact(now), queue) or 0)
  end
end
flush()
return cursor
