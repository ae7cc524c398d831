#!lua flags=no-writes
-- Reads the load on some queues at one instant, from raw counts: RQ's own counting has side effects.
-- args: queues, horizons (seconds ahead), resource (whose workers to list).
-- Returns {now, suspended, queues, workers, versions, bad keys}. No step walks a queue or a scheduled set.
--#use lease oldest_job version

local function size(...)
  return try(...) or 0
end

local queues = {}
for i, queue in ipairs(args.queues) do
  local scheduled, due = rq .. 'scheduled:' .. queue, {}
  for j, horizon in ipairs(args.horizons) do due[j] = size('ZCOUNT', scheduled, '-inf', exact(now + horizon)) end
  local first = try('LINDEX', rq .. 'queue:' .. queue, 0)
  local first_enqueued_at = first and try('HGET', rq .. 'job:' .. first, 'enqueued_at')
  local verdicts = size('LLEN', dq .. 'verdicts:' .. queue)
  local failed = size('ZCARD', rq .. 'failed:' .. queue)
  queues[i] = {
    size('LLEN', rq .. 'queue:' .. queue) + size('LLEN', dq .. 'suspects:' .. queue) + verdicts,
    first_enqueued_at or '',
    size('ZCARD', scheduled),
    math.max(0, size('ZCARD', rq .. 'wip:' .. queue) - verdicts),
    due,
    try('HGETALL', dq .. 'stats:' .. queue) or {},
    -- RQ leaves expired ids in the registry until its next cleaning. A negative score never expires.
    failed > 0 and failed - call('ZCOUNT', rq .. 'failed:' .. queue, 0, exact(now)) or 0,
    try('GET', dq .. 'last-crash:' .. queue) or '',
  }
end

local workers = {}
for _, id in ipairs(try('ZRANGEBYSCORE', dq .. 'leases', exact(now), '+inf') or {}) do
  local lease = load_lease(id)
  if lease and lease.resource == args.resource then
    workers[#workers + 1] = {lease.name, lease.pool, lease.pod, lease.slots, lease.held, exact(lease.busy), lease.retired,
      call('HGET', lease.key, 'problem') or '', exact(oldest_job_seconds(lease)), lease.version or '', lease.features or {}}
  end
end

local versions = {}
for _, version in ipairs(try('ZREVRANGE', dq .. 'versions:' .. args.resource, 0, -1) or {}) do
  local of = {resource = args.resource, version = version}
  local commonest = (try('ZREVRANGE', version_key('errors', of), 0, 0) or {})[1]
  local record = try('HMGET', version_key('version', of), 'passed', 'finished', 'failed', 'unimportable',
    'failedInARow', 'probes', 'firstFailedAt', 'lastFailedAt', 'lastFinishedAt', 'error:' .. (commonest or ''))
  if record and record[2] then versions[#versions + 1] = {version, record, count_missing(of)} end
end
return {exact(now), call('EXISTS', rq .. 'suspended'), queues, workers, versions, bad_keys}
