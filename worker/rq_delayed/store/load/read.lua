#!lua flags=no-writes
-- Reads the load on some queues at one instant, from raw counts: RQ's own counting has side effects.
-- args: queues, horizons (seconds ahead), resource (whose versions and workers to list).
-- Returns a `_Reading` of reading.py. No step walks a queue or a scheduled set.
local places, record, times = require('jobs.places'), require('versions.record'), require('schedules.times')

-- These need a worker as a waiting job does, though RQ lists them as started.
local function count_terminated(queue) return try('LLEN', dq .. 'verdicts:' .. queue) or 0 end

local function read_queue(queue, has_flows)
  local scheduled, due = places.count(queue, 'scheduled'), {}
  local schedules = try('ZCARD', times.names_key(queue)) or 0
  for i, horizon in ipairs(args.horizons) do
    due[i] = (scheduled > 0 and call('ZCOUNT', rq .. 'scheduled:' .. queue, '-inf', exact(now + horizon)) or 0)
      + (schedules > 0 and times.count_until(queue, now + horizon) or 0)
  end
  local queued, terminated = places.count_queued(queue), count_terminated(queue)
  local first = try('LINDEX', rq .. 'queue:' .. queue, 0)
  local flow = has_flows and try('SISMEMBER', dq .. 'flows', queue) == 1 and require('flow.flow').load(queue)
  local reading = flow and require('flow.reading')
  return named({
    waiting = queued + terminated,
    rate_limited = places.count(queue, 'limiter'),
    oldest = flow and reading.oldest_in_lanes(flow) or first and try('HGET', rq .. 'job:' .. first, 'enqueued_at'),
    scheduled = scheduled,
    stored_schedules = schedules,
    running = math.max(0, places.count(queue, 'running') - terminated),
    failed_jobs = places.count(queue, 'failed'),
    due_within = due,
    stats = try('HGETALL', dq .. 'stats:' .. queue),
    last_crash = try('GET', dq .. 'last-crash:' .. queue),
    flow = flow and reading.report(flow, queued, math.max(0, unpack(args.horizons))),
  })
end

local function read_version(version)
  local of = { resource = args.resource, version = version }
  local commonest = (try('ZREVRANGE', record.key('errors', of), 0, 0) or NONE)[1]
  -- stylua: ignore
  local stored = try('HMGET', record.key('version', of), 'passed', 'finished', 'failed', 'unimportable',
    'failedInARow', 'probes', 'firstFailedAt', 'lastFailedAt', 'lastFinishedAt', 'error:' .. (commonest or '')) or NONE
  local outcomes = { version = version, missing = record.count_missing(of) }
  -- stylua: ignore
  for i, name in ipairs({ 'passed', 'finished', 'failed', 'unimportable',
    'failed_in_a_row', 'probes', 'first_failed_at', 'last_failed_at', 'last_finished_at', 'error' }) do
    outcomes[name] = stored[i]
  end
  return outcomes.finished and named(outcomes) or nil
end

local reply = { now = exact(now), suspended = call('EXISTS', rq .. 'suspended'), queues = {}, versions = {} }
local has_flows = call('EXISTS', dq .. 'flows') == 1
for i, queue in ipairs(args.queues) do
  reply.queues[i] = read_queue(queue, has_flows)
end
for _, version in ipairs(try('ZREVRANGE', dq .. 'versions:' .. args.resource, 0, -1) or NONE) do
  reply.versions[#reply.versions + 1] = read_version(version)
end
reply.processes = named(require('load.workers')(args.resource, '0'))
return reply
