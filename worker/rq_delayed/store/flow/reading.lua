-- What a reading says of a queue's flow. It draws samples of keys, so it costs the same however many there are.
local flows, rules, lanes, slots =
  require('flow.flow'), require('flow.rules'), require('flow.lanes'), require('flow.slots')
local reading = {}

local SAMPLE = 16

-- Why the queue's waiting jobs don't start, if its rules are the cause.
function reading.held_by(flow, waiting)
  if flow.resource.paused or flow.paused_until > flows.CLOCK then return 'paused' end
  if rules.held_until(flow) > flow.now then return 'snoozed' end
  if waiting == 0 then return nil end
  if flow.concurrency and (slots.taken(flow.queue) or 0) >= flow.concurrency then return 'concurrency' end
  if flow.rate and flow.last_start + rules.spacing_of(flow.rate) > flow.now then return 'rate' end
  local first_turn = (try('ZRANGE', flow.turns, 0, 0, 'WITHSCORES') or NONE)[2]
  local has_free_key = not first_turn or flow.waking or tonumber(first_turn) <= math.max(flow.now, flow.serial)
  if not has_free_key and waiting == flow.sorted then return 'keys' end
end

-- The slots that keys whose turn comes after `time` have, and keep.
local function slots_of_later_keys(flow, time)
  local key, total = dq .. 'running:' .. flow.queue, 0
  local running = try('HRANDFIELD', key, SAMPLE, 'WITHVALUES') or NONE
  for i = 1, #running, 2 do
    if (tonumber(try('ZSCORE', flow.turns, running[i]) or '') or math.huge) > time then
      total = total + (tonumber(running[i + 1]) or 0) * call('HLEN', key) / (#running / 2)
    end
  end
  return total
end

-- Draws from the jobs that are in no lane yet. Calls `add` with each key, the jobs that it stands for, and whether
-- it was drawn more than once.
local function draw_unsorted(flow, horizon, add)
  local function draw(total, id_at)
    local drawn, draws = {}, math.min(total, SAMPLE)
    for i = 1, draws do
      local key = require('jobs.job').key_of(id_at(i, math.floor((i - 1) * total / draws)) or '')
      drawn[key] = (drawn[key] or 0) + 1
    end
    for key, times in pairs(drawn) do
      add(key, times * total / draws, times > 1)
    end
  end
  local scheduled = rq .. 'scheduled:' .. flow.queue
  draw(
    try('ZCOUNT', scheduled, '-inf', exact(now + horizon)) or 0,
    function(_, rank) return call('ZRANGE', scheduled, rank, rank)[1] end
  )
  -- Only the ends of a list are cheap to reach.
  draw(
    try('LLEN', flow.list) or 0,
    function(i) return call('LINDEX', flow.list, i % 2 == 1 and (i - 1) / 2 or -i / 2) end
  )
end

-- The most slots that the keys' limits let the jobs fill that wait, or fall due within `horizon` seconds.
local function slots_for_keys(flow, job_seconds, horizon)
  local soon = flow.now + math.max(horizon, 2) * 1e6
  local function slots_of(key, jobs)
    local rate, concurrency = rules.limits_of(flow, key)
    if rules.key_opens_at(flow, key, rate) > soon then return 0 end
    return math.min(jobs, concurrency or jobs, rate and rate[1] / rate[2] * job_seconds or jobs)
  end

  -- Only keys whose turn comes within the horizon can start a job. They are the first of the set.
  local last_turn, sampled, large = math.max(flow.serial, soon), {}, {}
  local keys = try('ZCOUNT', flow.turns, '-inf', flows.whole(last_turn)) or 0
  local draws, total = math.min(keys, SAMPLE), slots_of_later_keys(flow, last_turn)
  for i = 1, draws do
    local rank = math.floor((i - 1) * keys / draws)
    local key = call('ZRANGE', flow.turns, rank, rank)[1]
    sampled[key] = (try('ZCARD', lanes.key(flow, key)) or 0) + slots.taken_by(flow.queue, key)
  end
  -- A key that is drawn twice is a large one. One that is drawn once stands for many.
  draw_unsorted(flow, horizon, function(key, jobs, is_large)
    if sampled[key] then
      sampled[key] = sampled[key] + jobs * draws / keys
    elseif is_large then
      large[key] = (large[key] or 0) + jobs
    else
      total = total + jobs * slots_of(key, 1)
    end
  end)
  for key, jobs in pairs(sampled) do
    total = total + slots_of(key, jobs) * keys / draws
  end
  for key, jobs in pairs(large) do
    total = total + slots_of(key, jobs)
  end
  -- A sample can miss the few keys that are free. One slot finds them, and puts off the turns of the rest.
  return keys > SAMPLE and math.max(total, 1) or total
end

local function mean_job_seconds(queue)
  local stats = try('HMGET', dq .. 'stats:' .. queue, 'finished', 'failed', 'snoozed', 'runSeconds') or NONE
  local attempts = (tonumber(stats[1]) or 0) + (tonumber(stats[2]) or 0) + (tonumber(stats[3]) or 0)
  return attempts > 0 and math.max(1e-3, (tonumber(stats[4]) or 0) / attempts) or 1
end

-- Of a sample of the holds on keys, when the last ends.
local function keys_held_until(flow)
  local ends = flow.keys_held_until + flow.skew
  for _, hold in ipairs(flow.has_holds and try('ZRANDMEMBER', dq .. 'holds:' .. flow.queue, SAMPLE) or NONE) do
    local key = hold:match('^k([^\n]*)')
    if key then ends = math.max(ends, rules.held_until(flow, key)) end
  end
  return ends
end

-- Of the first jobs of a sample of lanes, the earliest `enqueued_at`.
function reading.oldest_in_lanes(flow)
  local oldest
  for _, key in ipairs(flow.sorted > 0 and try('ZRANDMEMBER', flow.turns, SAMPLE) or NONE) do
    local id = (try('ZRANGE', lanes.key(flow, key), 0, 0) or NONE)[1]
    local status, enqueued_at = unpack(id and try('HMGET', rq .. 'job:' .. id, 'status', 'enqueued_at') or NONE)
    if status == 'queued' and enqueued_at and (not oldest or enqueued_at < oldest) then oldest = enqueued_at end
  end
  return oldest
end

-- As JSON, for `read_flow` in rules.py. -1 is never.
function reading.report(flow, waiting, horizon)
  local function seconds_until(time) return time == math.huge and -1 or math.max(0, (time - flow.now) / 1e6) end
  local keys_snoozed_for = seconds_until(keys_held_until(flow))
  local limits_keys = flow.key_rate or flow.key_concurrency or flow.has_own_limits or keys_snoozed_for > 0
  return cjson.encode({
    resource = flow.resource,
    hand = flow.hand,
    held_by = reading.held_by(flow, waiting),
    paused_for = seconds_until(flow.paused_until + flow.skew),
    opens_in = seconds_until(rules.opens_at(flow)),
    snoozed_for = seconds_until(rules.held_until(flow)),
    keys_snoozed_for = keys_snoozed_for,
    keys = try('ZCARD', flow.turns) or 0,
    own_limits = flow.has_own_limits and try('HLEN', flow.key_limits) or 0,
    key_slots = limits_keys and slots_for_keys(flow, mean_job_seconds(flow.queue), horizon) or nil,
  })
end

return reading
