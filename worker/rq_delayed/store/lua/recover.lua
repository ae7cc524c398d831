#!lua flags=allow-oom
-- A timer's tick: closes lapsed leases, mends what a worker's death left half done, and tidies up.
-- args: name, queues.
-- Returns {worker name, jobs that went back} for each lease that it closed.
-- Invariant: nobody is called dead for a time in which Redis itself may have been away.
--#use timestamp rate_limit enqueue lease registration execution hand_back close_lease

local GAP_SECONDS, LEASES_PER_TICK, JOBS_PER_TICK, TRIMS_PER_TICK = 3, 50, 500, 5000
local DETAIL_TEXT = 'its worker stopped renewing its lease: it was killed (out of memory, or with its node), ' ..
  'froze, or was cut off from Redis'

local tick, steady_since = unpack(call('HMGET', dq .. 'state', 'tick', 'steady_since'))
if not tick or math.abs(now - tick) > GAP_SECONDS then steady_since = exact(now) end
call('HSET', dq .. 'state', 'tick', exact(now), 'steady_since', steady_since)
call('ZADD', dq .. 'timers', exact(now), args.name)
call('ZREMRANGEBYSCORE', dq .. 'timers', '-inf', now - LEASE_SECONDS)

local closed, left = {}, JOBS_PER_TICK
if now - steady_since >= LEASE_SECONDS then
  for _, id in ipairs(call('ZRANGEBYSCORE', dq .. 'leases', '-inf', exact(now), 'LIMIT', 0, LEASES_PER_TICK)) do
    local lease = load_lease(id)
    local returned = close_lease(id, 'lapsed', DETAIL_TEXT)
    closed[#closed + 1] = {lease and lease.name or id, returned}
    left = left - returned
    if left <= 0 then break end
  end
end

-- RQ marks a finished job's dependents as ready and queues them in a second step, which may never have come.
for _, queue in ipairs(args.queues) do
  local ready = rq .. 'ready:' .. queue
  for _, id in ipairs(call('ZRANGEBYSCORE', ready, '-inf', now - GAP_SECONDS, 'LIMIT', 0, JOBS_PER_TICK)) do
    enqueue(queue, id, nil, 'ready_to_enqueue')
    later('ZREM', ready, id)
  end
end

-- RQ drops expired ids every ten minutes, in one command that can hold a busy Redis for seconds.
local trims_left = TRIMS_PER_TICK
for _, queue in ipairs(args.queues) do
  local finished = rq .. 'finished:' .. queue
  local expired = math.min(trims_left, call('ZCOUNT', finished, '-inf', clock[1]))
  if expired > 0 then trims_left = trims_left - call('ZREMRANGEBYRANK', finished, 0, expired - 1) end
end
flush()
return closed
