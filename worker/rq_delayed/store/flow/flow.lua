-- A queue's flow: its rules, and what it takes to keep them. A queue with no rules, holds or keyed jobs has none.
--   flows                set: the queues that have one
--   flow:<queue>         hash: the fields that `read` reads
--   key-limits:<queue>   hash: key -> its own limits (JSON)
--   opening:<queue>      list: exists while a job may have become free to start. Watchers block on it
-- Times are whole microseconds, which Lua adds without rounding. They go by `flow.now`, which is Redis's clock
-- plus `skew`, and so never steps back. Only pauses go by Redis's own, as due times do.
local flows = { ALL = dq .. 'flows', CLOCK = second * 1e6 + clock[2] }

local LARGEST_LEAD = 1e6 -- of a time that a flow has stored, over an unbroken clock
local loaded, marked = {}, {}

function flows.whole(number) return number == math.huge and 'inf' or string.format('%.0f', number) end

function flows.decode(json) return json and cjson.decode(json) or {} end

-- The first limit that is given. False is one that was lifted by hand.
function flows.first_given(own, inherited)
  if own == nil then return inherited or nil end
  return own or nil
end

-- stylua: ignore
local FIELDS = { 'resource', 'hand', 'own_limits', 'paused_until', 'held_until', 'keys_held_until', 'has_holds',
  'last_start', 'keyed', 'sorted', 'serial', 'skew', 'counting', 'waking', 'held_by_job' }

-- Reads a flow anew. Returns nil if its hash is of the wrong type.
function flows.read(queue, flow)
  local stored, values = {}, try('HMGET', dq .. 'flow:' .. queue, unpack(FIELDS))
  if not values then return nil end
  for i, field in ipairs(FIELDS) do
    stored[field] = values[i] or nil
  end
  flow.queue, flow.key, flow.list = queue, dq .. 'flow:' .. queue, rq .. 'queue:' .. queue
  flow.turns, flow.key_limits = dq .. 'turns:' .. queue, dq .. 'key-limits:' .. queue
  flow.of_key = #queue .. ':' .. queue .. ':' -- with its length, as both names may hold colons

  flow.resource, flow.hand = flows.decode(stored.resource), flows.decode(stored.hand)
  for _, limit in ipairs({ 'rate', 'concurrency', 'key_rate', 'key_concurrency' }) do -- a rate is {starts, seconds}
    flow[limit] = flows.first_given(flow.hand[limit], flow.resource[limit])
  end
  flow.has_own_limits, flow.has_rules = stored.own_limits, stored.resource or stored.hand or stored.own_limits
  flow.counts_slots = flow.concurrency or flow.key_concurrency or flow.key_rate or flow.has_own_limits
  flow.is_keyed, flow.has_holds, flow.counting, flow.waking =
    stored.keyed, stored.has_holds, stored.counting, stored.waking
  -- `sorted` counts the ids in its lanes. For `held_until` and `keys_held_until` see holds.lua.
  for _, number in ipairs({ 'paused_until', 'held_until', 'keys_held_until', 'last_start', 'sorted', 'serial', 'skew' }) do
    flow[number] = tonumber(stored[number] or '') or 0
  end
  flow.held_by_job = tonumber(stored.held_by_job or '') or 0
  if flow.held_until == flow.held_by_job then flow.held_until = 0 end

  local lead = math.max(flow.serial, flow.last_start) - (flows.CLOCK + flow.skew)
  if lead > LARGEST_LEAD then
    flow.skew, flow.has_changed = flow.skew + lead, true
  end
  flow.now = flows.CLOCK + flow.skew
  return flow
end

-- A flow with nothing left to do is removed.
local function save(flow)
  local queue, whole = flow.queue, flows.whole
  loaded[queue] = nil
  local is_needed = flow.has_rules
    or flow.sorted > 0
    or math.max(flow.paused_until, flow.held_until, flow.keys_held_until) > flows.CLOCK
    or call('EXISTS', dq .. 'slots:' .. queue, dq .. 'holds:' .. queue) > 0
    or flow.is_keyed and call('EXISTS', flow.list) > 0
  if not is_needed then
    call('DEL', flow.key)
    try('SREM', flows.ALL, queue)
    marked[queue] = nil
  elseif flow.has_changed then
    local serial = whole(math.max(flow.serial, flow.now))
    call(
      'HSET',
      flow.key,
      'last_start',
      whole(flow.last_start),
      'sorted',
      flow.sorted,
      'serial',
      serial,
      'skew',
      whole(flow.skew)
    )
  end
end

-- A script reads each flow once, and saves it at its end.
function flows.load(queue)
  if not loaded[queue] then
    local flow = flows.read(queue, {})
    if flow and not only_reads then at_end(function() save(flow) end) end
    loaded[queue] = flow
  end
  return loaded[queue]
end

function flows.count_sorted(queue)
  return loaded[queue] and loaded[queue].sorted or tonumber(try('HGET', dq .. 'flow:' .. queue, 'sorted') or '') or 0
end

-- Those of `queues` that have a flow.
function flows.among(queues)
  local found = {}
  for first = 1, #queues, 1000 do -- unpack() has a limit
    for i, has_flow in
      ipairs(try('SMISMEMBER', flows.ALL, unpack(queues, first, math.min(first + 999, #queues))) or NONE)
    do
      if has_flow == 1 then found[#found + 1] = queues[first + i - 1] end
    end
  end
  return found
end

-- From now on, the queue's jobs are sorted by key before any is claimed. Returns nil if a key is of the wrong type.
function flows.mark_keyed(queue)
  marked[queue] = marked[queue] or try('HSET', dq .. 'flow:' .. queue, 'keyed', 1) and try('SADD', flows.ALL, queue)
  if marked[queue] and loaded[queue] then loaded[queue].is_keyed = true end
  return marked[queue]
end

function flows.announce_opening(queue) wake(dq .. 'opening:' .. queue) end

-- The time, made unique.
function flows.next_serial(flow)
  flow.serial, flow.has_changed = math.max(flow.serial + 1, flow.now), true
  return flow.serial
end

-- Has a key that waits looked at again.
function flows.wake_key(flow, key)
  flush()
  try('ZADD', flow.turns, 'XX', 'LT', flows.whole(flow.now), key)
end

return flows
