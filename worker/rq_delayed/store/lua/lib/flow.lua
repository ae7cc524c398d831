-- A queue's flow: its rules, and what it takes to keep them. A queue with no rules and no keyed jobs has none.
--   flows                set: the queues that have one
--   flow:<queue>         hash: the fields that `load_flow` reads
--   key-limits:<queue>   hash: key -> its own limits (JSON)
--   key-state:<n>:<queue>:<key>   hash, expires once it holds the key back no more: last_start, held_until
--   opening:<queue>      list: exists while a job may have become free to start. Watchers block on it
-- Times are whole microseconds by Redis's clock, which Lua adds without rounding.
--#use job_key
local NOW, NEVER = second * 1e6 + clock[2], math.huge

local function whole(number)
  return number == NEVER and 'inf' or string.format('%.0f', number)
end

local function decoded(json)
  return json and cjson.decode(json) or {}
end

-- The first that is given. False is a limit that was lifted by hand.
local function first_given(own, inherited)
  if own == nil then return inherited or nil end
  return own or nil
end

-- Returns nil if the flow's hash is of the wrong type.
local function load_flow(queue)
  local key = dq .. 'flow:' .. queue
  local stored = try('HMGET', key, 'resource', 'hand', 'paused_until', 'held_until', 'keys_held_until',
    'own_limits', 'last_start', 'keyed', 'sorted', 'serial')
  if not stored then return nil end
  local resource, hand = decoded(stored[1]), decoded(stored[2])
  return {
    queue = queue, key = key, list = rq .. 'queue:' .. queue, turns = dq .. 'turns:' .. queue,
    slots = dq .. 'slots:' .. queue, running_by_key = dq .. 'running:' .. queue,
    key_limits = dq .. 'key-limits:' .. queue,
    of_key = #queue .. ':' .. queue .. ':', -- with its length, as both names may hold colons
    resource = resource, hand = hand, has_rules = stored[1] or stored[2] or stored[6],
    rate = first_given(hand.rate, resource.rate), -- {starts, seconds}
    concurrency = first_given(hand.concurrency, resource.concurrency),
    key_rate = first_given(hand.key_rate, resource.key_rate),
    key_concurrency = first_given(hand.key_concurrency, resource.key_concurrency),
    paused_until = tonumber(stored[3]) or 0, -- by hand
    held_until = tonumber(stored[4]) or 0, -- by a snooze
    keys_held_until = tonumber(stored[5]) or 0, -- no key is held past this
    has_own_limits = stored[6],
    last_start = tonumber(stored[7]) or 0,
    is_keyed = stored[8],
    sorted = tonumber(stored[9]) or 0, -- the ids in its lanes
    serial = tonumber(stored[10]) or 0,
  }
end

-- Stores what claims and sorting change. A flow with nothing left to do is removed.
local function save_flow(flow)
  local is_needed = flow.has_rules or flow.sorted > 0
    or math.max(flow.paused_until, flow.held_until, flow.keys_held_until) > NOW
    or call('EXISTS', flow.slots, flow.is_keyed and flow.list or flow.slots) > 0
  if not is_needed then
    call('DEL', flow.key)
    try('SREM', FLOWS, flow.queue)
  elseif flow.has_changed then
    call('HSET', flow.key, 'last_start', whole(flow.last_start), 'sorted', flow.sorted, 'serial', whole(flow.serial))
  end
end

local function announce_opening(queue)
  wake(dq .. 'opening:' .. queue)
end

-- Starts are evenly spaced, so idle time earns no burst. Each may come a little early, which makes up for the
-- time that a worker takes to ask. The spacing is wider by as much, so no window ever has one start too many.
local function spacing_of(rate)
  local starts, window = rate[1], rate[2] * 1e6
  local early = math.floor(math.min(window / 40, 250000))
  return math.ceil((window + early + 1000) / starts), early
end

local function next_start(rate, last_start)
  local spacing, early = spacing_of(rate)
  return last_start + spacing - early
end

-- The `last_start` after one more start. It is the start's place in the even spacing, which may be ahead.
local function after_start(rate, last_start)
  return math.max(last_start + (spacing_of(rate)), NOW)
end

-- When the queue's pause, snooze and rate next let a job start.
local function opens_at(flow)
  if flow.resource.paused then return NEVER end
  return math.max(flow.paused_until, flow.held_until, flow.rate and next_start(flow.rate, flow.last_start) or 0)
end

-- A key's rate and its concurrency. Jobs with no key take turns as the key '', which has neither.
local function limits_of(flow, key)
  if key == '' then return nil, nil end
  local own = decoded(flow.has_own_limits and try('HGET', flow.key_limits, key))
  return first_given(own.rate, flow.key_rate), first_given(own.concurrency, flow.key_concurrency)
end

local function key_state(flow, key)
  return dq .. 'key-state:' .. flow.of_key .. key
end

local function keep_until(key, time)
  local milliseconds = math.ceil((time - NOW) / 1000) + 5000 -- expiry goes by real time, also in a user's test
  if call('PTTL', key) < milliseconds then call('PEXPIRE', key, whole(milliseconds)) end
end

-- When a key's snooze and rate next let one of its jobs start, and its last start.
local function key_opens_at(flow, key, rate)
  if not rate and flow.keys_held_until <= NOW then return 0, 0 end
  local last_start, held_until = unpack(try('HMGET', key_state(flow, key), 'last_start', 'held_until') or {})
  last_start = tonumber(last_start) or 0
  return math.max(math.min(tonumber(held_until) or 0, flow.keys_held_until), rate and next_start(rate, last_start) or 0), last_start
end

local function counts_slots(flow)
  return flow.concurrency or flow.key_concurrency or flow.key_rate or flow.has_own_limits
end
