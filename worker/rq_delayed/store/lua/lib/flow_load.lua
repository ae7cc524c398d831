-- What a reading says of a queue's flow. It draws samples of keys, so it costs the same however many there are.
--#use lanes
local SAMPLE = 16

-- Why the queue's waiting jobs don't start, if its rules are the cause.
local function held_by(flow, waiting)
  if flow.resource.paused or flow.paused_until > NOW then return 'paused' end
  if flow.held_until > NOW then return 'snoozed' end
  if waiting == 0 then return nil end
  if flow.concurrency and (try('HLEN', flow.slots) or 0) >= flow.concurrency then return 'concurrency' end
  if flow.rate and flow.last_start + spacing_of(flow.rate) > NOW then return 'rate' end
  local first_turn = (try('ZRANGE', flow.turns, 0, 0, 'WITHSCORES') or {})[2]
  if first_turn and tonumber(first_turn) > math.max(NOW, flow.serial) and waiting == flow.sorted then return 'keys' end
end

-- The most slots that the keys' limits let the jobs fill that wait, or fall due within `horizon` seconds.
local function slots_for_keys(flow, job_seconds, horizon)
  local function slots_of(key, jobs)
    local rate, concurrency = limits_of(flow, key)
    if key_opens_at(flow, key, rate) > NOW + math.max(horizon, 2) * 1e6 then return 0 end
    return math.min(jobs, concurrency or jobs, rate and rate[1] / rate[2] * job_seconds or jobs)
  end

  -- Only keys whose turn comes within the horizon can start a job. They are the first of the set.
  local slots, seen, sample = 0, {}, {}
  local until_then = math.max(flow.serial, NOW + math.max(horizon, 2) * 1e6)
  local keys = try('ZCOUNT', flow.turns, '-inf', whole(until_then)) or 0
  for i = 1, math.min(keys, SAMPLE) do
    local rank = math.floor((i - 1) * keys / math.min(keys, SAMPLE))
    local key = call('ZRANGE', flow.turns, rank, rank)[1]
    sample[i] = key
    seen[key] = (try('ZCARD', lane_of(flow, key)) or 0) + (tonumber(try('HGET', flow.running_by_key, key)) or 0)
  end

  -- The other keys keep the slots that they have.
  local running = try('HRANDFIELD', flow.running_by_key, SAMPLE, 'WITHVALUES') or {}
  for i = 1, #running, 2 do
    if (tonumber(try('ZSCORE', flow.turns, running[i]) or '') or NEVER) > until_then then
      slots = slots + (tonumber(running[i + 1]) or 0) * call('HLEN', flow.running_by_key) / (#running / 2)
    end
  end

  -- Jobs that are in no lane yet. A key that is drawn twice is a large one; one drawn once stands for many.
  local more = {}
  local function estimate(total, id_at)
    local drawn, draws = {}, math.min(total, SAMPLE)
    for i = 1, draws do
      local key = key_of(id_at(i, math.floor((i - 1) * total / draws)) or '')
      drawn[key] = (drawn[key] or 0) + 1
    end
    for key, times in pairs(drawn) do
      local jobs = times * total / draws
      if seen[key] then
        seen[key] = seen[key] + jobs * #sample / keys
      elseif times > 1 then
        more[key] = (more[key] or 0) + jobs
      else
        slots = slots + jobs * slots_of(key, 1)
      end
    end
  end
  local scheduled = rq .. 'scheduled:' .. flow.queue
  estimate(try('ZCOUNT', scheduled, '-inf', exact(now + horizon)) or 0, function(_, rank)
    return call('ZRANGE', scheduled, rank, rank)[1]
  end)
  -- Only the ends of a list are cheap to reach.
  estimate(try('LLEN', flow.list) or 0, function(i) return call('LINDEX', flow.list, i % 2 == 1 and (i - 1) / 2 or -i / 2) end)

  for key, jobs in pairs(seen) do slots = slots + slots_of(key, jobs) * keys / #sample end
  for key, jobs in pairs(more) do slots = slots + slots_of(key, jobs) end
  -- A sample can miss the few keys that are free. One slot finds them, and puts off the turns of the rest.
  return keys > SAMPLE and math.max(slots, 1) or slots
end

-- Of the first jobs of a sample of lanes, the earliest `enqueued_at`.
local function oldest_in_lanes(flow)
  local oldest, keys = nil, try('ZRANDMEMBER', flow.turns, SAMPLE) or {}
  for _, key in ipairs(keys) do
    local id = (try('ZRANGE', lane_of(flow, key), 0, 0) or {})[1]
    local status, enqueued_at = unpack(id and try('HMGET', rq .. 'job:' .. id, 'status', 'enqueued_at') or {})
    if status == 'queued' and enqueued_at and (not oldest or enqueued_at < oldest) then oldest = enqueued_at end
  end
  return oldest
end

-- Returns the flow as JSON, the jobs in its lanes, and the `enqueued_at` of about the oldest of those.
local function read_flow(queue, unsorted, horizon)
  local flow = load_flow(queue)
  if not flow then return '', 0, nil end
  local function seconds_until(time)
    return time == NEVER and -1 or math.max(0, (time - NOW) / 1e6)
  end
  local report = {
    resource = flow.resource, hand = flow.hand, held_by = held_by(flow, unsorted + flow.sorted),
    paused_for = seconds_until(flow.paused_until), opens_in = seconds_until(opens_at(flow)),
    snoozed_for = seconds_until(flow.held_until), keys_snoozed_for = seconds_until(flow.keys_held_until),
    keys = try('ZCARD', flow.turns) or 0, own_limits = flow.has_own_limits and try('HLEN', flow.key_limits) or 0,
  }
  if flow.key_rate or flow.key_concurrency or flow.has_own_limits or flow.keys_held_until > NOW then
    local finished, failed, snoozed, seconds =
      unpack(try('HMGET', dq .. 'stats:' .. queue, 'finished', 'failed', 'snoozed', 'runSeconds') or {})
    local attempts = (tonumber(finished) or 0) + (tonumber(failed) or 0) + (tonumber(snoozed) or 0)
    report.key_slots = slots_for_keys(flow, attempts > 0 and math.max(1e-3, (tonumber(seconds) or 0) / attempts) or 1, horizon)
  end
  return cjson.encode(report), flow.sorted, flow.sorted > 0 and oldest_in_lanes(flow)
end
