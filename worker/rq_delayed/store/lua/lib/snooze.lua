-- Holds back a snoozed job's key or queue until the job is due again.
--#use flow
local PROMOTION_MICROSECONDS = 100000 -- for the timer to queue the job, so that it is still the first

local function hold_for_snooze(queue, id, hold, delay)
  local flow, time = load_flow(queue), NOW + math.ceil(delay * 1e6) + PROMOTION_MICROSECONDS
  if not (flow and try('SADD', FLOWS, queue)) then return end
  if hold == 'queue' then
    call('HSET', flow.key, 'held_until', whole(math.max(time, flow.held_until)))
  else
    local key = key_of(id)
    local state = key_state(flow, key)
    time = math.max(time, tonumber(try('HGET', state, 'held_until')) or 0)
    if try('HSET', state, 'held_until', whole(time)) then keep_until(state, time) end
    call('HSET', flow.key, 'keys_held_until', whole(math.max(time, flow.keys_held_until)), 'keyed', 1)
  end
  announce_opening(queue) -- the watcher learns the time
end
