#!lua flags=allow-oom
-- Renews a supervisor's leases.
-- args: ids, retired (the token to echo), problems (by id: why it takes no jobs),
--       beat_jobs (whether running jobs get a heartbeat too), is_draining.
-- Returns {epoch, ids of the leases that are gone}.
-- Invariant: a lease that was closed is never made again.
--#use timestamp lease registration execution

local function beat_jobs(lease)
  for _, execution in ipairs(try('HKEYS', lease.held_key) or {}) do
    local job, record = rq .. 'job:' .. split(execution), rq .. 'execution:' .. execution
    if call('EXISTS', job, record) == 2 then
      try('HSET', job, 'last_heartbeat', timestamp())
      try('HSET', record, 'last_heartbeat', exact(now))
    end
  end
end

local bad_key = bad_lease_key()
if bad_key then return refusal(bad_key) end
local gone = {}
for _, id in ipairs(args.ids) do
  local lease = load_lease(id)
  if lease then
    call('ZADD', dq .. 'leases', exact(now + LEASE_SECONDS), id)
    if lease.retired ~= args.retired then call('HSET', lease.key, 'retired', args.retired) end
    if args.is_draining then call('HSET', lease.key, 'draining', 1) end
    call('HSET', lease.key, 'problem', args.problems[id] or '')
    if try('HEXISTS', lease.worker_key, LEASE) ~= 1 then register(lease) end -- it expired in an outage
    call('HSET', lease.worker_key, 'last_heartbeat', timestamp())
    call('EXPIRE', lease.worker_key, lease.worker_ttl)
    if args.beat_jobs then beat_jobs(lease) end
  else
    gone[#gone + 1] = id
  end
end
flush()
return {call('HGET', dq .. 'state', 'epoch') or '0', gone}
