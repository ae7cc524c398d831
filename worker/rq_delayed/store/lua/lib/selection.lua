-- For scripts that change jobs which a person has selected earlier.
--#use lanes

-- Finding an id means walking RQ's list. A script takes no further job once it has walked this many ids.
local MOST_WALKED, walked = 100000, 0

local function place_on_list(list, id)
  local place = try('LPOS', list, id)
  walked = walked + (place or try('LLEN', list) or 0)
  return place
end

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
  local list = rq .. 'queue:' .. origin
  return select(3, find_lane(origin, id)) or place_on_list(list .. ':intermediate', id) or place_on_list(list, id)
end
