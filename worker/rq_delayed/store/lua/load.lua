#!lua flags=no-writes
-- Reads the load on some queues at one instant, from raw counts: RQ's own counting has side effects.
-- args: queues, horizons (seconds ahead), resource (whose workers to list).
-- Returns {now, suspended, queues, workers, versions, unserved queues, bad keys}.
-- No step walks a queue or a scheduled set.
--#use lease oldest_job version unserved

-- Longer than another resource's timers take to restart, and than workers take to register after an outage.
local UNSERVED_SECONDS = 10

local function size(...)
  return try(...) or 0
end

local function waiting_and_verdicts(queue)
  local verdicts = size('LLEN', dq .. 'verdicts:' .. queue)
  return size('LLEN', rq .. 'queue:' .. queue) + size('LLEN', dq .. 'suspects:' .. queue) + verdicts, verdicts
end

local queues, has_flows = {}, call('EXISTS', dq .. 'flows') == 1
for i, queue in ipairs(args.queues) do
  local scheduled, due = rq .. 'scheduled:' .. queue, {}
  local all_scheduled = size('ZCARD', scheduled)
  for j, horizon in ipairs(args.horizons) do
    due[j] = all_scheduled > 0 and size('ZCOUNT', scheduled, '-inf', exact(now + horizon)) or 0
  end
  local first = try('LINDEX', rq .. 'queue:' .. queue, 0)
  local first_enqueued_at = first and try('HGET', rq .. 'job:' .. first, 'enqueued_at')
  local waiting, verdicts = waiting_and_verdicts(queue)
  local flow = ''
  if has_flows and try('SISMEMBER', dq .. 'flows', queue) == 1 then
    --#use flow_load
    local sorted, oldest
    flow, sorted, oldest = read_flow(queue, waiting - verdicts, math.max(0, unpack(args.horizons)))
    waiting, first_enqueued_at = waiting + sorted, oldest or first_enqueued_at
  end
  local failed = size('ZCARD', rq .. 'failed:' .. queue)
  queues[i] = {
    waiting,
    first_enqueued_at or '',
    all_scheduled,
    math.max(0, size('ZCARD', rq .. 'wip:' .. queue) - verdicts),
    due,
    try('HGETALL', dq .. 'stats:' .. queue) or {},
    -- RQ leaves expired ids in the registry until its next cleaning. A negative score never expires.
    failed > 0 and failed - call('ZCOUNT', rq .. 'failed:' .. queue, 0, exact(now)) or 0,
    try('GET', dq .. 'last-crash:' .. queue) or '',
    flow,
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

local unserved, own = {}, as_set(args.queues)
local noted = try('ZRANGEBYSCORE', UNSERVED, '-inf', exact(now - UNSERVED_SECONDS), 'LIMIT', 0, MOST_UNSERVED_LISTED)
for _, queue in ipairs(noted or {}) do
  if not own[queue] and is_unserved(queue) then
    local sorted = tonumber(try('HGET', dq .. 'flow:' .. queue, 'sorted')) or 0
    unserved[#unserved + 1] = {queue, waiting_and_verdicts(queue) + sorted, size('ZCARD', rq .. 'scheduled:' .. queue)}
  end
end
return {exact(now), call('EXISTS', rq .. 'suspended'), queues, workers, versions, unserved, bad_keys}
