-- What a claim asks of a queue that has a flow: which job is next, and whether it may start.
--#use lanes slots
local SORTS_PER_CALL, LOOKS_PER_CALL = 200, 500

local sorts_left, looks_left = SORTS_PER_CALL, LOOKS_PER_CALL

-- After a claim, a gate also says:
--   is_shut      the queue as a whole is held, so a new job is no cause to look again
--   look_at      when time alone will let a job start
--   is_spent     it has given all that it may for now
--   is_stalled   a key is of the wrong type
--   started      how many jobs it let through
local function open_gate(queue, lease)
  local flow = load_flow(queue)
  local gate = {queue = queue, flow = flow, look_at = NEVER, started = 0}
  local running = flow and flow.concurrency and try('HLEN', flow.slots)
  gate.is_stalled = not flow or (flow.concurrency and not running)

  function gate.is_open()
    local at = gate.is_stalled and NEVER or opens_at(flow)
    gate.is_shut = at > NOW or (running and running >= flow.concurrency)
    if gate.is_shut then gate.is_spent, gate.look_at = true, at > NOW and at or NEVER end
    return not gate.is_shut
  end

  local function key_waits_until(key)
    local rate, concurrency = limits_of(flow, key)
    if concurrency and (tonumber(try('HGET', flow.running_by_key, key)) or 0) >= concurrency then return NEVER end
    return (key_opens_at(flow, key, rate))
  end

  -- Returns the job of the key whose turn it is, and that key.
  local function next_in_turn()
    while looks_left > 0 do
      looks_left = looks_left - 1
      local key, turn_at = unpack(try('ZRANGE', flow.turns, 0, 0, 'WITHSCORES') or {})
      if not key or tonumber(turn_at) > math.max(NOW, flow.serial) then
        gate.is_spent, gate.look_at = not gate.has_unsorted, tonumber(turn_at or NEVER)
        return nil
      end
      local at = key_waits_until(key)
      local entry = at <= NOW and try('ZPOPMIN', lane_of(flow, key))
      if not entry then -- held, or of the wrong type
        call('ZADD', flow.turns, whole(math.max(at > NOW and at or NOW + 1e6, flow.serial + 1)), key)
      else
        if note_removal(flow, key, #entry / 2) then call('ZADD', flow.turns, whole(next_serial(flow)), key) end
        if entry[1] and is_waiting_at(flow, entry[1], entry[2]) then return entry[1], key end
      end
    end
  end

  -- Takes the next job that its key allows. Call `is_open` first.
  function gate.next_job()
    if not flow.is_keyed and (flow.sorted > 0 or flow.keys_held_until > NOW) then
      flow.is_keyed = mark_keyed(queue) -- a release was cut short, or came during a key's snooze
    end
    if not flow.is_keyed then -- its jobs stay on RQ's list, where every tool sees them
      local id = try('LPOP', flow.list)
      if not id then
        gate.is_spent, gate.is_stalled = true, id == nil
        return nil
      end
      if key_of(id) == '' then return id, '' end
      call('LPUSH', flow.list, id)
      flow.is_keyed = mark_keyed(queue)
    end
    if gate.has_unsorted == nil then
      local most = math.max(1, sorts_left)
      local sorted, went_on = sort_into_lanes(flow, most)
      sorts_left, gate.has_unsorted, gate.is_stalled = sorts_left - sorted, sorted == most, not went_on
    end
    return next_in_turn()
  end

  -- Undoes `next_job`, or holds a job from elsewhere.
  function gate.put_first(id, key)
    flow.is_keyed = flow.is_keyed or (key ~= '' and mark_keyed(queue))
    if not (flow.is_keyed and add_to_lane(flow, id, true)) then call('LPUSH', flow.list, id) end
  end

  -- For a job that waited elsewhere: returns its key if that allows it, and else holds it. Call `is_open` first.
  function gate.admit(id)
    local key = key_of(id)
    if key_waits_until(key) <= NOW then return key end
    local job = rq .. 'job:' .. id
    if try('HGET', job, 'status') == 'scheduled' then call('HSET', job, 'status', 'queued') end -- it waited for code
    gate.put_first(id, key)
  end

  function gate.note_start(execution, key)
    gate.started = gate.started + 1
    if flow.rate then flow.last_start, flow.has_changed = after_start(flow.rate, flow.last_start), true end
    if counts_slots(flow) then take_slot(queue, execution, lease.id, key) end
    running = running and running + 1
    local rate = limits_of(flow, key)
    if rate then
      local state, last_start = key_state(flow, key), after_start(rate, select(2, key_opens_at(flow, key, rate)))
      if try('HSET', state, 'last_start', whole(last_start)) then keep_until(state, last_start + spacing_of(rate)) end
    end
  end

  return gate
end

-- The gates of those of `queues` that have a flow, by queue.
local function open_gates(queues, lease)
  local gates = {}
  for i, has_flow in ipairs(#queues > 0 and try('SMISMEMBER', FLOWS, unpack(queues)) or {}) do
    if has_flow == 1 then gates[queues[i]] = open_gate(queues[i], lease) end
  end
  return gates
end

-- Ends a turn. Only a watcher waits for the time at which a job may start, so whoever changes that time, or
-- leaves jobs that could start, tells the watchers. `freed` are the queues in which the turn has freed a slot.
-- Returns the queues that have a gate, those that are shut, and the seconds until time alone lets a job start.
local function close_gates(gates, freed, is_watcher)
  local gated, shut, look_at = {}, {}, NEVER
  for queue, gate in pairs(gates) do
    gated[#gated + 1] = queue
    if gate.is_shut then shut[#shut + 1] = queue end
    local has_jobs = gate.flow and (gate.flow.sorted > 0 or call('EXISTS', gate.flow.list) == 1)
    -- With no job there is nothing to wake for, but a shut queue's list is not watched.
    if has_jobs or gate.is_shut then look_at = math.min(look_at, gate.look_at) end
    local was_asked = gate.started > 0 or gate.has_unsorted ~= nil or freed[queue]
    local has_new_time = gate.look_at < NEVER and (gate.started > 0 or (gate.flow and gate.flow.joined))
    local has_reopened = freed[queue] and gate.flow and gate.flow.concurrency and not gate.is_shut
    if is_watcher then
      call('DEL', dq .. 'opening:' .. queue)
    elseif has_reopened or (has_jobs and was_asked and (has_new_time or not gate.is_spent)) then
      announce_opening(queue)
    end
    freed[queue] = nil
    if gate.flow then save_flow(gate.flow) end
  end
  for queue in pairs(freed) do announce_opening(queue) end
  return gated, shut, look_at < NEVER and exact((look_at - NOW) / 1e6) or ''
end
