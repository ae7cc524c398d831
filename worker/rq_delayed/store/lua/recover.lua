#!lua flags=allow-oom
-- A timer's tick: closes lapsed leases, mends what a worker's death left half done, and tidies up.
-- args: name, queues. A worker gives no name, and does this only while no timer is alive.
-- Returns {{worker name, jobs that went back, their fates} for each lease that it closed, whether dependents
--          are still to be released, whether leases have lapsed that are yet to be closed, bad keys}.
-- Invariant: nobody is called dead for a time in which Redis itself may have been away.
--#use lease
if not args.name and (try('ZCOUNT', dq .. 'timers', exact(now - LEASE_SECONDS), '+inf') or 0) > 0 then
  return {{}, 0, 0, {}}
end
--#use enqueue close_lease dependents progress

local GAP_SECONDS, LEASES_PER_TICK, JOBS_PER_TICK, TRIMS_PER_TICK = 3, 50, 500, 5000
local DETAIL_TEXT = 'its worker stopped renewing its lease: it was killed (out of memory, or with its node), ' ..
  'froze, or was cut off from Redis'

local TICK, STEADY_SINCE = 'tick', 'steady_since'
if not args.name then TICK, STEADY_SINCE = 'workers_tick', 'workers_steady_since' end
local tick, steady_since = unpack(try('HMGET', dq .. 'state', TICK, STEADY_SINCE) or {})
if not tick or math.abs(now - tick) > GAP_SECONDS then steady_since = exact(now) end
try('HSET', dq .. 'state', TICK, exact(now), STEADY_SINCE, steady_since)
if args.name then try('ZADD', dq .. 'timers', exact(now), args.name) end
try('ZREMRANGEBYSCORE', dq .. 'timers', '-inf', now - LEASE_SECONDS)

-- A worker's processes die together, but their leases may be closed in different ticks. So before the first
-- is closed, each learns whether jobs ran in the others. Their renewals are less than GAP_SECONDS apart.
local function note_company()
  local leases, held = {}, {}
  for _, id in ipairs(call('ZRANGEBYSCORE', dq .. 'leases', '-inf', exact(now + GAP_SECONDS))) do
    local lease = load_lease(id)
    if lease and lease.supervisor then
      leases[#leases + 1], held[lease.supervisor] = lease, (held[lease.supervisor] or 0) + lease.held
    end
  end
  for _, lease in ipairs(leases) do
    if held[lease.supervisor] > lease.held then call('HSET', lease.key, 'had_company', 1) end
  end
end

local closed, left = {}, JOBS_PER_TICK
local lapsed = now - steady_since >= LEASE_SECONDS
  and try('ZRANGEBYSCORE', dq .. 'leases', '-inf', exact(now), 'LIMIT', 0, LEASES_PER_TICK) or {}
if #lapsed > 0 then note_company() end
for _, id in ipairs(lapsed) do
  local lease = load_lease(id)
  local had_company = lease and call('HGET', lease.key, 'had_company')
  local returned, fates = close_lease(id, 'lapsed', DETAIL_TEXT, {had_company = had_company})
  closed[#closed + 1] = {lease and lease.name or id, returned, fates}
  left = left - returned
  if left <= 0 then break end
end

local is_releasing = release_dependents()

-- RQ marks a finished job's dependents as ready and queues them in a second step, which may never have come.
left = JOBS_PER_TICK
for _, queue in ipairs(with_key(rq .. 'ready:', args.queues)) do
  local ready = rq .. 'ready:' .. queue
  for _, id in ipairs(try('ZRANGEBYSCORE', ready, '-inf', now - GAP_SECONDS, 'LIMIT', 0, left) or {}) do
    if enqueue(queue, id, nil, 'ready_to_enqueue') == 'blocked' then put_off(queue, id) end
    later('ZREM', ready, id)
    left = left - 1
  end
end

-- A job that is reported for its hand-backs may be canceled or deleted, or end under another worker.
left = JOBS_PER_TICK
for _, queue in ipairs(with_key(REPORTED, args.queues)) do
  for _, id in ipairs(left > 0 and try('ZRANDMEMBER', REPORTED .. queue, 100) or {}) do
    if not is_current(rq .. 'job:' .. id) then later('ZREM', REPORTED .. queue, id) end
    left = left - 1
  end
end

-- RQ drops expired ids every ten minutes, in one command that can hold a busy Redis for seconds.
left = TRIMS_PER_TICK
for _, queue in ipairs(with_key(rq .. 'finished:', args.queues)) do
  local finished = rq .. 'finished:' .. queue
  local expired = math.min(left, try('ZCOUNT', finished, '-inf', clock[1]) or 0)
  if expired > 0 then left = left - call('ZREMRANGEBYRANK', finished, 0, expired - 1) end
end
flush()
return {closed, is_releasing and 1 or 0, try('ZCOUNT', dq .. 'leases', '-inf', exact(now)) or 0, bad_keys}
