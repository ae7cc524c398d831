#!lua flags=allow-oom
-- A timer's tick: closes lapsed leases, goes on with work that others have left, and tidies up.
-- args: name, queues. A worker gives no name, and does this only while no timer is alive.
-- Returns a `Recovery` of recovery.py.
-- Invariant: nobody is called dead for a time in which Redis itself may have been away.
local leases = require('leases.lease')

local GAP_SECONDS, LEASES_PER_TICK, NEIGHBOURS, JOBS_PER_TICK, TRIMS_PER_TICK = 3, 20, 150, 100, 5000
local DETAIL = 'its worker stopped renewing its lease: it was killed (out of memory, or with its node), '
  .. 'froze, or was cut off from Redis'

-- Returns for how long Redis has answered without a gap.
local function note_tick(prefix)
  local tick, steady_since = unpack(try('HMGET', dq .. 'state', prefix .. 'tick', prefix .. 'steady_since') or NONE)
  if not tick or math.abs(now - tick) > GAP_SECONDS then steady_since = exact(now) end
  try('HSET', dq .. 'state', prefix .. 'tick', exact(now), prefix .. 'steady_since', steady_since)
  if args.name then try('ZADD', dq .. 'timers', exact(now), args.name) end
  try('ZREMRANGEBYSCORE', dq .. 'timers', '-inf', now - leases.SECONDS)
  return now - steady_since
end

-- A worker's processes die together, but their leases may be closed in different ticks. So before the first
-- is closed, each learns whether jobs ran in the others. One call renews them all, so they are neighbours.
local function note_company()
  local found, held = {}, {}
  for _, id in ipairs(call('ZRANGEBYSCORE', dq .. 'leases', '-inf', exact(now + GAP_SECONDS), 'LIMIT', 0, NEIGHBOURS)) do
    local lease = leases.load(id)
    if lease and lease.supervisor then
      found[#found + 1], held[lease.supervisor] = lease, (held[lease.supervisor] or 0) + lease.held
    end
  end
  for _, lease in ipairs(found) do
    if held[lease.supervisor] > lease.held then call('HSET', lease.key, 'had_company', 1) end
  end
end

-- Returns whether more is left.
local function close_lapsed(closed)
  local lapsed = try('ZRANGEBYSCORE', dq .. 'leases', '-inf', exact(now), 'LIMIT', 0, LEASES_PER_TICK) or NONE
  if lapsed[1] then note_company() end
  for _, id in ipairs(lapsed) do
    local lease = leases.load(id)
    local had_company = lease and call('HGET', lease.key, 'had_company')
    local report = require('leases.hand_back').close(id, 'lapsed', DETAIL, { had_company = had_company })
    report.worker = lease and lease.name or id
    closed[#closed + 1] = named(report)
    if report.has_more or require('leases.hand_back').is_spent() then return true end
  end
  return #lapsed == LEASES_PER_TICK
end

-- RQ drops expired ids every ten minutes, in one command that can hold a busy Redis for seconds.
local function trim_finished()
  local left = TRIMS_PER_TICK
  for _, queue in ipairs(queues_with(rq .. 'finished:', args.queues)) do
    local finished = rq .. 'finished:' .. queue
    local expired = math.min(left, try('ZCOUNT', finished, '-inf', clock[1]) or 0)
    if expired > 0 then left = left - call('ZREMRANGEBYRANK', finished, 0, expired - 1) end
  end
end

-- At its own pace, unless it finds something: most members are rightly pending.
local function sweep_batches()
  if call('EXISTS', dq .. 'batch-looks') == 0 then return false end
  local has_more, has_found = require('batches.sweep').step()
  return has_more and has_found
end

if not args.name and (try('ZCOUNT', dq .. 'timers', exact(now - leases.SECONDS), '+inf') or 0) > 0 then return end
local recovery = { closed = {} }
local is_steady = note_tick(args.name and '' or 'workers_') >= leases.SECONDS
recovery.has_more = is_steady and close_lapsed(recovery.closed)
  or require('dependents.release').catch_up()
  or require('jobs.limiter').catch_up()
  or require('dependents.release').queue_ready(args.queues, now - GAP_SECONDS, JOBS_PER_TICK)
  or require('dependents.registration').go_on()
  or sweep_batches()
for _, queue in ipairs(args.name and NONE or queues_with(dq .. 'holds:', args.queues)) do
  if call('EXISTS', require('jobs.scheduler_lock').key(queue)) == 0 then
    require('flow.holds').promote_overdue(queue)
  end
end
require('checkpoints.progress').sweep(args.queues)
trim_finished()
recovery.has_lapsed_left = (try('ZCOUNT', dq .. 'leases', '-inf', exact(now)) or 0) > 0
return recovery
