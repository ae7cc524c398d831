#!lua flags=no-writes
-- Looks over some queues, and returns a `Symptoms` of survey.py for each that has any. Most have none, and an idle
-- one costs a fraction of a command.
-- args: queues, served (for each, "1" if it has a live worker), since (failures count from then), waited_since
--       (an `enqueued_at` that is too long ago), overdue_seconds, looks (at deferred jobs),
--       room (for each of four symptoms, on how many more queues it is looked for; the reply has what is left).
-- Invariant: only a symptom that is sure to be a concern takes up room, so no trouble is missed on a sound Redis.
local places, times, recent = require('jobs.places'), require('schedules.times'), require('health.recent')
local failures = require('health.failures')

local RATE_IN_USE_SECONDS = 300
local queues, found, place_of = args.queues, {}, {}
for i, queue in ipairs(queues) do
  place_of[queue] = i
end

local function symptoms_of(queue)
  found[queue] = found[queue] or { queue = queue }
  return found[queue]
end

local room, locks = args.room, {}

-- One command tells it for all queues, unless only some have one.
local function has_timer(queue)
  if not locks[1] then
    for i, each in ipairs(queues) do
      locks[i] = require('jobs.scheduler_lock').key(each)
    end
    locks.held = call('EXISTS', unpack(locks))
  end
  return locks.held == #queues or (locks.held > 0 and call('EXISTS', locks[place_of[queue]]) == 1)
end

local function is_served(queue) return args.served:byte(place_of[queue]) == 49 end

-- Those of the queues that a set has, by SMISMEMBER, or their scores in a sorted one, by ZMSCORE.
local function by_queue(replies)
  local values = {}
  for i, value in ipairs(replies or NONE) do
    values[queues[i]] = value ~= 0 and tonumber(value or '') or nil
  end
  return values
end

local has_flow = by_queue(try('SMISMEMBER', dq .. 'flows', unpack(queues)))

-- With no worker, nobody drops the ids of expired jobs from the head, and `at_front` puts new jobs there.
local function oldest_at_ends(list)
  local oldest
  for _, id in ipairs({ call('LINDEX', list, -1), unpack(call('LRANGE', list, 0, 4)) }) do
    local at = try('HGET', rq .. 'job:' .. id, 'enqueued_at')
    if at and at ~= '' and (not oldest or at < oldest) then oldest = at end
  end
  return oldest
end

-- A rate holds its queue only between two starts, and a concern must not come and go with those.
local function held_by(flow, waiting, has_worker)
  local cause = require('flow.reading').held_by(flow, waiting)
  local next_start = has_worker and flow.rate and flow.last_start + require('flow.rules').spacing_of(flow.rate)
  return cause or (next_start and next_start + RATE_IN_USE_SECONDS * 1e6 > flow.now and 'rate')
end

local function look_at_waiting(queue, waits_aside)
  local symptom = is_served(queue) and 'long_waits' or 'no_workers'
  if room[symptom] == 0 then return end
  local first = try('LINDEX', rq .. 'queue:' .. queue, 0)
  if not (first or waits_aside) then return end
  local flow = has_flow[queue] and require('flow.flow').load(queue)
  local oldest = flow and require('flow.reading').oldest_in_lanes(flow)
    or first and not is_served(queue) and oldest_at_ends(rq .. 'queue:' .. queue)
    or first and try('HGET', rq .. 'job:' .. first, 'enqueued_at')
  if is_served(queue) and not (oldest and oldest ~= '' and oldest < args.waited_since) then return end
  local waiting = places.count_queued(queue) + (try('LLEN', dq .. 'verdicts:' .. queue) or 0)
  if waiting == 0 then return end
  local symptoms = symptoms_of(queue)
  symptoms.waiting, symptoms.oldest = waiting, oldest
  symptoms.held_by = flow and held_by(flow, waiting, is_served(queue))
  symptoms.is_scaled = not is_served(queue) and has_timer(queue) and try('ZSCORE', recent.SCALED, queue) and true
  if not (symptoms.held_by or symptoms.is_scaled) then room[symptom] = room[symptom] - 1 end
end

local function look_at_due(due_queues, key_of, per_second, name)
  local overdue = exact((now - args.overdue_seconds) * per_second)
  for _, queue in ipairs(due_queues) do
    if room.overdue == 0 then return end
    local key = key_of(queue)
    if (try('ZCOUNT', key, '-inf', has_timer(queue) and overdue or '+inf') or 0) > 0 then
      local symptoms, late = symptoms_of(queue), now - call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] / per_second
      symptoms[name], symptoms.late = call('ZCARD', key), math.min(1e10, math.max(0, late, symptoms.late or 0))
      room.overdue = room.overdue - 1
    end
  end
end

-- Looks at jobs from all through the registry. The first is among them: stranded ones get there as others leave.
local function has_stranded(queue, looks)
  local parents, registry = require('dependents.parents'), rq .. 'deferred:' .. queue
  local size = try('ZCARD', registry) or 0
  local step = math.ceil(size / math.max(1, looks / 6))
  parents.looks_left = looks
  for rank = 0, size - 1, math.max(1, step) do
    local job = require('jobs.job').read(call('ZRANGE', registry, rank, rank)[1])
    if job and job.status ~= 'canceled' and parents.is_stranded(job) then return true end
    parents.looks_left = parents.looks_left - 5
    if parents.looks_left <= 0 then break end
  end
end

local unserved, waits_aside = {}, {}
for _, queue in ipairs(queues) do
  unserved[#unserved + 1] = not is_served(queue) and room.no_workers > 0 and queue or nil
  waits_aside[queue] = has_flow[queue]
end
for _, prefix in ipairs({ dq .. 'suspects:', dq .. 'verdicts:' }) do
  for _, queue in ipairs(queues_with(prefix, unserved)) do
    if call('EXISTS', prefix .. queue) == 1 then waits_aside[queue] = true end
  end
end
for queue in pairs(waits_aside) do
  look_at_waiting(queue, true)
end
for _, queue in ipairs(queues_with(rq .. 'queue:', queues)) do
  if not waits_aside[queue] then look_at_waiting(queue) end
end

local function scheduled_key(queue) return rq .. 'scheduled:' .. queue end
look_at_due(queues_with(scheduled_key(''), queues), scheduled_key, 1, 'scheduled')
look_at_due(call('EXISTS', times.names_key()) == 1 and times.among(queues) or NONE, times.key, 1000, 'schedules')

-- Our own jobs' scores there are always far ahead.
for _, queue in ipairs(queues_with(rq .. 'wip:', queues)) do
  local abandoned = try('ZCOUNT', rq .. 'wip:' .. queue, 0, second) or 0
  if abandoned > 0 then symptoms_of(queue).abandoned = abandoned end
end

local deferring = queues_with(rq .. 'deferred:', queues)
for _, queue in ipairs(deferring) do
  if has_stranded(queue, args.looks / #deferring) then symptoms_of(queue).deferred = places.count(queue, 'deferred') end
end

local failed_at = by_queue(try('ZMSCORE', recent.FAILING, unpack(queues)))
for _, queue in ipairs(room.failing > 0 and queues_with(rq .. 'failed:', queues) or NONE) do
  if (failed_at[queue] or 0) < args.since and failures.count_unindexed(queue) > 0 then failed_at[queue] = now end
end
for _, queue in ipairs(queues) do
  if room.failing > 0 and (failed_at[queue] or 0) >= args.since then
    local outcomes = failures.count(queue)
    if outcomes.failed > outcomes.finished then room.failing = room.failing - 1 end
    symptoms_of(queue).outcomes = named(outcomes)
  end
end

local reply = {}
for queue, symptoms in pairs(found) do
  symptoms.has_timer = has_timer(queue)
  reply[#reply + 1] = named(symptoms)
end
return { queues = reply, room = named(room) }
