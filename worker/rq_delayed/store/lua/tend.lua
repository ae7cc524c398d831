#!lua flags=allow-oom
-- A timer's upkeep of flows and debounces, in bounded steps.
-- args: queues.
-- Returns {whether there is more to do at once, bad keys}.
--#use lanes slots servers

-- RQ's tools cancel and delete jobs with no word to us, and a slot outlives a lease whose keys are lost. Walking
-- everything for that would cost a queue that is held as much as one that runs. So this draws samples, and goes
-- on only while it finds dead entries.
local SAMPLE, LARGER_SAMPLE, STEPS_PER_CALL = 4, 40, 400

local steps_left = STEPS_PER_CALL

-- `sweep_once` takes the sample's size, and returns how many entries it removed.
local function sweep(sweep_once)
  local size = SAMPLE
  while steps_left > 0 and sweep_once(size) > 0 do steps_left, size = steps_left - size, LARGER_SAMPLE end
end

local function sweep_hash(key, is_dead, remove)
  sweep(function(size)
    local entries, removed = try('HRANDFIELD', key, size, 'WITHVALUES') or {}, 0
    for i = 1, #entries, 2 do
      if is_dead(entries[i], string.match(entries[i + 1], '^(%S*) ?(.*)$')) then
        remove(entries[i])
        removed = removed + 1
      end
    end
    return removed
  end)
end

local function sweep_lanes(flow)
  sweep(function(size)
    local keys, removed = try('ZRANDMEMBER', flow.turns, size) or {}, 0
    for _, key in ipairs(keys) do
      local lane, dead = lane_of(flow, key), 0
      local entries = try('ZRANDMEMBER', lane, math.ceil(size / #keys), 'WITHSCORES') or {}
      for i = 1, #entries, 2 do
        if not is_waiting_at(flow, entries[i], entries[i + 1]) then dead = dead + call('ZREM', lane, entries[i]) end
      end
      if dead > 0 or #entries == 0 then note_removal(flow, key, dead) end
      removed = removed + dead
    end
    return removed
  end)
end

local function tend(flow)
  if call('EXISTS', flow.slots) == 1 then
    sweep_hash(flow.slots, function(execution, lease_id)
      return try('HEXISTS', dq .. 'held:' .. lease_id, execution) ~= 1
    end, function(execution)
      free_slot(flow.queue, execution)
      announce_opening(flow.queue)
    end)
  end
  local has_unsorted = flow.is_keyed and call('EXISTS', flow.list) == 1
  if (has_unsorted or flow.sorted > 0) and steps_left > 0 then
    if is_served_only_without_lanes(flow.queue) then
      local before = flow.sorted
      return_to_list(flow, steps_left)
      steps_left = flow.sorted > 0 and flow.sorted < before and 0 or steps_left
    elseif has_unsorted then
      steps_left = steps_left - sort_into_lanes(flow, steps_left)
      if opens_at(flow) < NEVER then announce_opening(flow.queue) end
    end
    sweep_lanes(flow)
  end
  save_flow(flow)
end

for first = 1, #args.queues, 1000 do -- unpack() has a limit
  local queues = {unpack(args.queues, first, math.min(first + 999, #args.queues))}
  for i, has_flow in ipairs(try('SMISMEMBER', FLOWS, unpack(queues)) or {}) do
    local flow = has_flow == 1 and load_flow(queues[i])
    if flow then tend(flow) end
  end
end

for _, queue in ipairs(with_key(dq .. 'debounce-runs:', args.queues)) do
  local runs = dq .. 'debounce-runs:' .. queue
  sweep_hash(runs, function(_, lease_id, execution)
    return try('HEXISTS', dq .. 'held:' .. lease_id, execution) ~= 1
  end, function(name) call('HDEL', runs, name) end)
end
for _, queue in ipairs(with_key(dq .. 'debounce-calls:', args.queues)) do
  local calls = dq .. 'debounce-calls:' .. queue
  sweep_hash(calls, function(_, _, id)
    local status = try('HGET', rq .. 'job:' .. id, 'status')
    return status ~= 'scheduled' and status ~= 'queued' and status ~= 'rate_limited'
  end, function(name) call('HDEL', calls, name) end)
end
flush()
return {steps_left <= 0 and 1 or 0, bad_keys}
