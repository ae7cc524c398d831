-- When a flow's rules next let a job start, by the flow's clock.
--   key-state:<n>:<queue>:<key>   hash: the key's last_start. It expires once it holds the key back no more
local flows = require('flow.flow')
local rules = {}

local MOST_EARLY = 250000

-- Starts are evenly spaced, so idle time earns no burst. Each may come a little early, which makes up for the
-- time that a worker takes to ask. The spacing is wider by as much, so no window ever has one start too many.
function rules.spacing_of(rate)
  local starts, window = rate[1], rate[2] * 1e6
  local early = math.floor(math.min(window / 40, MOST_EARLY))
  return math.ceil((window + early + 1000) / starts), early
end

local function next_start(rate, last_start)
  if not rate then return 0 end
  local spacing, early = rules.spacing_of(rate)
  return last_start + spacing - early
end

-- The `last_start` after one more start. It is the start's place in the even spacing, which may be ahead.
local function after_start(flow, rate, last_start) return math.max(last_start + rules.spacing_of(rate), flow.now) end

local function has_holds(flow) return flow.has_holds or math.max(flow.held_until, flow.keys_held_until) > flows.CLOCK end

-- Until when snoozed jobs hold the queue, or one of its keys.
function rules.held_until(flow, key) return has_holds(flow) and require('flow.holds').end_of(flow, key) or 0 end

function rules.opens_at(flow)
  if flow.resource.paused then return math.huge end
  flow.queue_held_until = flow.queue_held_until or rules.held_until(flow)
  return math.max(flow.paused_until + flow.skew, flow.queue_held_until, next_start(flow.rate, flow.last_start))
end

-- A key's rate and its concurrency. Jobs with no key take turns as the key '', which has neither.
function rules.limits_of(flow, key)
  if key == '' then return nil, nil end
  local own = flow.has_own_limits and flows.decode(try('HGET', flow.key_limits, key)) or NONE
  return flows.first_given(own.rate, flow.key_rate), flows.first_given(own.concurrency, flow.key_concurrency)
end

function rules.key_state(flow, key) return dq .. 'key-state:' .. flow.of_key .. key end

local function last_start_of(flow, key)
  local last_start = tonumber(try('HGET', rules.key_state(flow, key), 'last_start') or '') or 0
  return last_start <= flow.now + 4 * MOST_EARLY and last_start or 0 -- else it is by an earlier flow's clock
end

function rules.key_opens_at(flow, key, rate)
  return math.max(rules.held_until(flow, key), rate and next_start(rate, last_start_of(flow, key)) or 0)
end

-- Like `key_opens_at`, but never for a key that has no slot free.
function rules.key_starts_at(flow, key)
  local rate, concurrency = rules.limits_of(flow, key)
  if concurrency and require('flow.slots').taken_by(flow.queue, key) >= concurrency then return math.huge end
  return rules.key_opens_at(flow, key, rate)
end

function rules.note_start(flow, key)
  if flow.rate then
    flow.last_start, flow.has_changed = after_start(flow, flow.rate, flow.last_start), true
  end
  local rate = rules.limits_of(flow, key)
  if not rate then return end
  local state, last_start = rules.key_state(flow, key), after_start(flow, rate, last_start_of(flow, key))
  flow.has_changed = true
  -- Expiry goes by real time, also in a user's test.
  local milliseconds = math.ceil((last_start + rules.spacing_of(rate) - flow.now) / 1000) + 5000
  if try('HSET', state, 'last_start', flows.whole(last_start)) and call('PTTL', state) < milliseconds then
    call('PEXPIRE', state, flows.whole(milliseconds))
  end
end

return rules
