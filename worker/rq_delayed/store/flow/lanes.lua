-- The place where the jobs of a queue with keys wait: a lane for each key.
--   lane:<n>:<queue>:<key>   sorted set: job -> its position
--   turns:<queue>            sorted set: each key with a lane -> when its turn comes. One that waits for a slot
--                            is at infinity
-- Everybody pushes ids onto RQ's list, and they are sorted from there. RQ's tools don't know the lanes, so an
-- entry counts only while the job's own `lane_entry` names it: "<its position> <its enqueued_at then>".
local jobs, places, flows = require('jobs.job'), require('jobs.places'), require('flow.flow')
local lanes = {}

local ENTRY = 'dq:v1:place'
local FRONT = 4e15 -- taken off a position, it is ahead of all others

function lanes.key(flow, key)
  flow.lanes = flow.lanes or {}
  flow.lanes[key] = flow.lanes[key] or dq .. 'lane:' .. flow.of_key .. key
  return flow.lanes[key]
end

-- After entries have left a lane. Returns whether it has more.
function lanes.note_removal(flow, key, entries)
  flow.sorted, flow.has_changed = math.max(0, flow.sorted - entries), true
  if call('EXISTS', lanes.key(flow, key)) == 1 then return true end
  call('ZREM', flow.turns, key)
  if flow.joined then flow.joined[key] = nil end
  if call('EXISTS', flow.turns) == 0 then flow.sorted = 0 end -- whatever someone has deleted by hand
  return false
end

-- places.lua says what the next six functions do.

function lanes.bad_key(_, job)
  local flow = flows.load(job.queue)
  if not flow then return dq .. 'flow:' .. job.queue end
  local lane = lanes.key(flow, job.key or '')
  return not fits(flow.turns, 'zset') and flow.turns or not fits(lane, 'zset') and lane
end

function lanes.is_current(_, job, position)
  local named_position, since = (job.lane_entry or ''):match('^(%S+) (.*)$')
  if not position or tonumber(named_position or '') ~= tonumber(position) then return false end
  local enqueued_at = job.enqueued_at or ''
  if enqueued_at == since then return true end
  -- An earlier time may be a late save's, or that of a producer whose clock is behind.
  if job.status == 'queued' then return not places.has(job, 'list') end
  return enqueued_at < since
end

function lanes.has(_, queue, job)
  local flow = job.lane_entry and flows.load(queue)
  return flow and lanes.is_current(nil, job, try('ZSCORE', lanes.key(flow, job.key or ''), job.id))
end

function lanes.add(_, job, how)
  local flow, key = flows.load(job.queue), job.key or ''
  local serial = flows.next_serial(flow)
  local position = flows.whole(how == 'front' and serial - FRONT or serial)
  job.lane_entry = position .. ' ' .. (job.enqueued_at or '')
  call('HSET', job.hash, ENTRY, job.lane_entry)
  flow.sorted = flow.sorted + call('ZADD', lanes.key(flow, key), position, job.id)
  flow.joined = flow.joined or {}
  if not flow.joined[key] then call('ZADD', flow.turns, 'NX', flows.whole(serial), key) end
  flow.joined[key] = true
end

function lanes.remove(_, queue, job)
  local flow = job.lane_entry and flows.load(queue)
  if not flow then return false end
  local was_waiting, key = lanes.has(nil, queue, job), job.key or ''
  if try('ZREM', lanes.key(flow, key), job.id) == 1 then lanes.note_removal(flow, key, 1) end
  lanes.forget(job)
  return was_waiting
end

function lanes.count(_, queue) return flows.count_sorted(queue) end

-- No lane's entry counts for this job from here on.
function lanes.forget(job)
  job.lane_entry = nil
  call('HDEL', job.hash, ENTRY)
end

-- RQ's list doesn't tell how an id came to its head, so the job's hash must.
local function goes_first(job)
  if job.asked_for_front then call('HDEL', job.hash, 'dq:v1:front') end
  local was_handed_back = job.attempt and job.last_heartbeat and not (job.started_at or job.due)
  return job.asked_for_front or was_handed_back or jobs.asks_for_front(job) or jobs.keeps_its_turn(job, job.due)
end

-- stylua: ignore
local TO_SORT = { 'status', 'origin', 'created_at', 'enqueued_at', 'dq:v1:key', 'dq:v1:front', 'dq:v1:attempt',
  'last_heartbeat', 'started_at', 'ended_at', 'enqueue_at_front', 'enqueue_at_front_on_retry', 'dq:v1:due',
  'dq:v1:put_back_until' }

-- Sorts up to `most` ids from the head of RQ's list. Returns how many, and false if it could not go on.
function lanes.sort(flow, most)
  local source, sorted = require('jobs.lists').source('list', flow.list), 0
  while sorted < most and not require('jobs.lists').is_spent() do
    local id = source.next(most)
    if not id then break end
    local job = jobs.read_if_queued(id, flow.queue, TO_SORT)
    if not job then count(dq .. 'stats:' .. flow.queue, 'missing', 1) end
    if not places.is_stale(job, 'list') then
      source.is_stalled = lanes.bad_key(nil, job)
      if source.is_stalled then
        source.undo()
        break
      end
      lanes.add(nil, job, goes_first(job) and 'front')
    end
    sorted = sorted + 1
  end
  source.close()
  return sorted, not source.is_stalled
end

-- Puts up to `most` jobs back at the head of RQ's list, each key's in their order. Returns how many.
function lanes.return_to_list(flow, most)
  local returned = 0
  while most > 0 and fits(flow.list, 'list') do
    local key = (try('ZRANGE', flow.turns, -1, -1) or NONE)[1]
    local entries = key and try('ZPOPMAX', lanes.key(flow, key), most)
    if not entries then break end
    for i = 1, #entries, 2 do
      local job = jobs.read(entries[i], flow.queue)
      if not places.is_stale(job, 'lane', entries[i + 1]) then
        lanes.forget(job)
        call('LPUSH', flow.list, job.id)
        returned = returned + 1
      end
    end
    lanes.note_removal(flow, key, #entries / 2)
    most = most - 1 - #entries / 2
  end
  return returned
end

return lanes
