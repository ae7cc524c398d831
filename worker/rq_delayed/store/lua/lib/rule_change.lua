-- What follows any change of a queue's rules.
--#use flow slots
local KEYS_TO_WAKE = 1000 -- the others learn of it when their slot or their time comes

-- Attempts that began before a limit did count towards it too.
local function give_slots_to_running(queue)
  for _, lease_id in ipairs(try('ZRANGE', dq .. 'leases', 0, -1) or {}) do
    local held = try('HGETALL', dq .. 'held:' .. lease_id) or {}
    for i = 1, #held, 2 do
      if held[i + 1] == queue then take_slot(queue, held[i], lease_id, key_of(string.match(held[i], '^(.*):'))) end
    end
  end
end

-- `before` is the flow as it was. Returns it as it is now.
local function after_rule_change(before, key)
  local flow = load_flow(before.queue)
  try('SADD', FLOWS, flow.queue)
  if counts_slots(flow) and not counts_slots(before) then give_slots_to_running(flow.queue) end
  local waiting = key and {key}
    or try('ZRANGEBYSCORE', flow.turns, '(' .. whole(NOW), '+inf', 'LIMIT', 0, KEYS_TO_WAKE) or {}
  for _, each in ipairs(waiting) do try('ZADD', flow.turns, 'XX', 'LT', whole(NOW), each) end
  announce_opening(flow.queue)
  save_flow(flow)
  return flow
end
