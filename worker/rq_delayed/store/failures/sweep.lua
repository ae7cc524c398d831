#!lua flags=allow-oom
-- One step of mending a queue's index of failures. All timers share one pair of cursors.
-- args: queue, most (about how many ids to look at on each side).
-- Returns how many entries it dropped, and the failed jobs whose entry is missing or stale.

local queue, dropped, unread, is_unread = args.queue, 0, {}, {}
local failed, index, cursors = rq .. 'failed:' .. queue, dq .. 'failures:' .. queue, dq .. 'failure-sweep:' .. queue
if not (fits(failed, 'zset') and fits(index, 'hash') and fits(cursors, 'hash')) then return end

local function drop(id)
  require('failures.index').remove(queue, id)
  dropped = dropped + 1
end

local function note_unread(id)
  if not is_unread[id] then
    unread[#unread + 1], is_unread[id] = id, true
  end
end

-- RQ would drop these within ten minutes, and the index would then have to be searched for them.
for _, id in ipairs(call('ZRANGEBYSCORE', failed, 0, second, 'LIMIT', 0, args.most)) do
  call('ZREM', failed, id)
  drop(id)
end
if dropped > 0 then return { changed = dropped } end

local in_index, in_registry = unpack(call('HMGET', cursors, 'index', 'registry'))
local entries, members
in_index, entries = unpack(call('HSCAN', index, in_index or 0, 'COUNT', args.most))
for i = 1, #entries, 2 do
  local id = entries[i]
  if not call('ZSCORE', failed, id) then
    drop(id)
  elseif
    -- It has failed again, under a worker that keeps no index. Or the stored entry takes a stop for an error.
    string.match(entries[i + 1], '^%S* (%S*)') ~= (try('HGET', rq .. 'job:' .. id, 'ended_at') or '')
    or entries[i + 1]:find('^%S* %S* Job stopped by user')
  then
    note_unread(id)
  end
end

in_registry, members = unpack(call('ZSCAN', failed, in_registry or 0, 'COUNT', args.most))
local ids = call('ZRANGE', failed, -math.ceil(args.most / 5), -1) -- new failures mostly expire last
for i = 1, #members, 2 do
  ids[#ids + 1] = members[i]
end
for _, id in ipairs(ids) do
  if call('HEXISTS', index, id) == 0 then note_unread(id) end
end

if in_index == '0' and in_registry == '0' then
  call('DEL', cursors)
else
  call('HSET', cursors, 'index', in_index, 'registry', in_registry)
  call('EXPIRE', cursors, 3600)
end
return { changed = dropped, unread = unread }
