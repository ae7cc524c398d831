#!lua flags=no-writes
-- Reads the load on some queues at one instant, from raw counts: RQ's own counting has side effects.
-- args: queues, horizons (seconds ahead), resource (whose workers to list).
-- Returns {now, suspended, queues, workers}. No step walks a queue or a scheduled set.
--#use lease

local queues = {}
for i, queue in ipairs(args.queues) do
  local scheduled, due = rq .. 'scheduled:' .. queue, {}
  for j, horizon in ipairs(args.horizons) do due[j] = call('ZCOUNT', scheduled, '-inf', exact(now + horizon)) end
  local first = call('LINDEX', rq .. 'queue:' .. queue, 0)
  local first_enqueued_at = first and redis.pcall('HGET', rq .. 'job:' .. first, 'enqueued_at')
  local verdicts = call('LLEN', dq .. 'verdicts:' .. queue)
  queues[i] = {
    call('LLEN', rq .. 'queue:' .. queue) + call('LLEN', dq .. 'suspects:' .. queue) + verdicts,
    type(first_enqueued_at) == 'string' and first_enqueued_at or '',
    call('ZCARD', scheduled),
    math.max(0, call('ZCARD', rq .. 'wip:' .. queue) - verdicts),
    due,
    call('HGETALL', dq .. 'stats:' .. queue),
  }
end

local workers = {}
for _, id in ipairs(call('ZRANGEBYSCORE', dq .. 'leases', exact(now), '+inf')) do
  local lease = load_lease(id)
  if lease and lease.resource == args.resource then
    workers[#workers + 1] = {lease.name, lease.pool, lease.pod, lease.slots, lease.held, exact(lease.busy), lease.retired}
  end
end
return {exact(now), call('EXISTS', rq .. 'suspended'), queues, workers}
