-- The waiting jobs of a queue that has keys, in a lane for each key.
--   lane:<n>:<queue>:<key>   sorted set: job -> its place
--   turns:<queue>            sorted set: each key with a lane -> when its turn comes. One that waits for a slot
--                            is at infinity
-- Everybody pushes ids onto RQ's list, and they are sorted from there. RQ's tools don't know the lanes, so an
-- entry may outlive its job, or its job's wait. It counts only while the job's hash still names its place,
-- which it does until the job leaves the lane for a claim or for RQ's list.
--#use flow
local PLACE = 'dq:v1:place' -- "<its place in its lane> <its enqueued_at then>"
local ASKED_FIRST = 'dq:v1:front' -- from `at_front`, until the job is sorted
local FRONT = 4e15 -- taken off a place, it is ahead of all others

local function lane_of(flow, key)
  return dq .. 'lane:' .. flow.of_key .. key
end

-- The time, made unique.
local function next_serial(flow)
  flow.serial, flow.has_changed = math.max(flow.serial + 1, NOW), true
  return flow.serial
end

-- Puts a waiting job into its lane, or drops an id that leads to none. Returns false if a key is of the wrong type.
local function add_to_lane(flow, id, is_next)
  local job = rq .. 'job:' .. id
  local status, stamped, created_at, enqueued_at, attempt, at_front, front_on_retry, ended_at, put_back_until, due,
    asked_first = unpack(try('HMGET', job, 'status', KEY, 'created_at', 'enqueued_at', 'dq:v1:attempt', 'enqueue_at_front',
      'enqueue_at_front_on_retry', 'ended_at', 'dq:v1:put_back_until', DUE, ASKED_FIRST) or {})
  if status == 'canceled' then return true end
  if not status and call('TYPE', job).ok ~= 'hash' then
    count(dq .. 'stats:' .. flow.queue, 'missing', 1)
    return true
  end
  local key = if_current(stamped, created_at) or ''
  local lane = lane_of(flow, key)
  if not (holds(flow.turns, 'zset') and holds(lane, 'zset')) then return false end
  -- RQ's list doesn't tell how an id came to its head, so the job's hash must.
  local was_handed_back = attempt and attempt ~= ''
  local kept_its_turn = tonumber(put_back_until) and tonumber(put_back_until) == tonumber(due)
  if asked_first then call('HDEL', job, ASKED_FIRST) end
  local is_first = is_next or asked_first or was_handed_back or kept_its_turn or at_front == '1'
    or (front_on_retry == '1' and ended_at and ended_at ~= '')
  local serial = next_serial(flow)
  local place = whole(is_first and serial - FRONT or serial)
  call('HSET', job, PLACE, place .. ' ' .. (enqueued_at or ''))
  flow.sorted = flow.sorted + call('ZADD', lane, place, id)
  flow.joined = flow.joined or {}
  if not flow.joined[key] then call('ZADD', flow.turns, 'NX', whole(serial), key) end
  flow.joined[key] = true
  return true
end

-- Sorts up to `most` ids from the head of RQ's list. Returns how many, and false if it could not go on.
local function sort_into_lanes(flow, most)
  local ids = try('LPOP', flow.list, most)
  if not ids then return 0, ids == false end
  for i, id in ipairs(ids) do
    if not add_to_lane(flow, id) then
      for j = #ids, i, -1 do call('LPUSH', flow.list, ids[j]) end
      return i - 1, false
    end
  end
  return #ids, true
end

-- Whether a lane's entry is still its job's place. A producer's stale save() can write back any earlier
-- status, so in doubt the job runs: this looks for the place that it has gone to instead.
local function is_waiting_at(flow, id, place)
  local status, placed, enqueued_at, queue, limit =
    unpack(try('HMGET', rq .. 'job:' .. id, 'status', PLACE, 'enqueued_at', 'origin', 'rate_limit_key') or {})
  local at, since = string.match(placed or '', '^(%S+) (.*)$')
  if not status and not at then count(dq .. 'stats:' .. flow.queue, 'missing', 1) end
  if tonumber(at or '') ~= tonumber(place) or status == 'canceled' then return false end
  queue = queue or flow.queue
  local registry = (status == 'scheduled' or status == 'deferred') and rq .. status .. ':' .. queue
    or status == 'ready_to_enqueue' and rq .. 'ready:' .. queue
    or status == 'rate_limited' and limit and rq .. 'rl:' .. limit .. ':rate_limited'
  if registry and try('ZSCORE', registry, id) then return false end
  enqueued_at = enqueued_at or ''
  if enqueued_at == since then return true end
  -- An earlier time may be a stale save's, or that of a producer whose clock is behind.
  if status == 'queued' then return not try('LPOS', rq .. 'queue:' .. queue, id, 'RANK', -1) end
  return enqueued_at < since
end

-- After entries have left a lane. Returns whether it has more.
local function note_removal(flow, key, entries)
  flow.sorted, flow.has_changed = math.max(0, flow.sorted - entries), true
  if call('EXISTS', lane_of(flow, key)) == 1 then return true end
  call('ZREM', flow.turns, key)
  if flow.joined then flow.joined[key] = nil end
  if call('EXISTS', flow.turns) == 0 then flow.sorted = 0 end -- whatever someone has deleted by hand
  return false
end

-- Puts up to `most` jobs back at the head of RQ's list, each key's in their order. Returns how many.
local function return_to_list(flow, most)
  local returned = 0
  while most > 0 and holds(flow.list, 'list') do
    local key = (try('ZRANGE', flow.turns, -1, -1) or {})[1]
    local entries = key and try('ZPOPMAX', lane_of(flow, key), most)
    if not entries then break end
    for i = 1, #entries, 2 do
      if is_waiting_at(flow, entries[i], entries[i + 1]) then
        call('HDEL', rq .. 'job:' .. entries[i], PLACE)
        call('LPUSH', flow.list, entries[i])
        returned = returned + 1
      end
    end
    note_removal(flow, key, #entries / 2)
    most = most - 1 - #entries / 2
  end
  return returned
end

-- The flow and the key of the lane that lists a job, if one does, and whether the job still waits there.
local function find_lane(queue, id)
  local flow, key = try('HEXISTS', rq .. 'job:' .. id, PLACE) == 1 and load_flow(queue), key_of(id)
  local place = flow and try('ZSCORE', lane_of(flow, key), id)
  if place then return flow, key, is_waiting_at(flow, id, place) end
end

-- Returns whether it waited in one.
local function remove_from_lane(queue, id)
  local flow, key, was_waiting = find_lane(queue, id)
  if not flow then return false end
  note_removal(flow, key, call('ZREM', lane_of(flow, key), id))
  call('HDEL', rq .. 'job:' .. id, PLACE)
  save_flow(flow)
  return was_waiting
end
