-- For scripts that change jobs which a person has selected earlier.
--#use lanes

-- Changes when a job starts, ends, or is replaced by another with its id.
local function mark_of(id)
  local created_at, started_at, ended_at =
    unpack(try('HMGET', rq .. 'job:' .. id, 'created_at', 'started_at', 'ended_at') or {})
  return redis.sha1hex((created_at or '') .. (started_at or '') .. ' ' .. (ended_at or '')):sub(1, 8)
end

-- For the i-th of `args.ids`. Jobs that were named by their ids have no marks.
local function is_as_selected(i)
  return not args.marks or args.marks[i] == mark_of(args.ids[i])
end

-- RQ leaves an id in the registry of an ended job when that id is enqueued anew. The status alone doesn't show
-- that, as a producer's stale save() can write back an earlier one.
local function has_moved_on(queue, id, state)
  local status, origin = unpack(try('HMGET', rq .. 'job:' .. id, 'status', 'origin') or {})
  if status == 'stopped' then status = 'failed' end
  if not status then return false end
  origin = origin or queue
  if status == state then return origin ~= queue and try('ZSCORE', rq .. state .. ':' .. origin, id) end
  if status == 'scheduled' or status == 'deferred' then return try('ZSCORE', rq .. status .. ':' .. origin, id) end
  if status == 'started' then return call('EXISTS', rq .. 'executions:' .. id) == 1 end
  if status ~= 'queued' then return true end
  return select(3, find_lane(origin, id)) or try('LPOS', rq .. 'queue:' .. origin, id, 'RANK', -1)
end
