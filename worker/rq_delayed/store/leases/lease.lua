-- A lease is the right to hold executions. One job process has it at a time.
--   leases       sorted set: lease id -> when it lapses
--   lease:<id>   hash: terms and registration (JSON, fixed), turn (its last round trip), held, busy, changed,
--                retired, problem, draining, closing, deferred (some execution's records may be)
--   held:<id>    hash: execution -> its queue
-- SECONDS is long enough to outlast two calls in a row that hang, and short enough that a dead pod costs seconds.
local leases = { SECONDS = 8 }

-- Without these two no lease can be kept, and so no job can run.
function leases.bad_key()
  if not fits(dq .. 'leases', 'zset') then return dq .. 'leases' end
  if not fits(dq .. 'state', 'hash') then return dq .. 'state' end
end

-- Returns its `Terms` of lease.py with its state, or nil.
function leases.load(id)
  local key = dq .. 'lease:' .. id
  local stored = try('HMGET', key, 'terms', 'turn', 'held', 'busy', 'changed', 'retired', 'closing', 'deferred') or NONE
  if not stored[1] then return nil end
  local lease = cjson.decode(stored[1])
  lease.id, lease.key, lease.executions_key = id, key, dq .. 'held:' .. id
  lease.worker_key = rq .. 'worker:' .. lease.name
  lease.last_number, lease.held = tonumber(stored[2]), tonumber(stored[3])
  lease.busy = stored[4] + lease.held * (now - stored[5])
  lease.retired, lease.is_closing, lease.was_marked_deferred = stored[6], stored[7], stored[8]
  if lease.version == '' then lease.version = nil end
  lease.has_origin = lease.version or lease.pod ~= ''
  lease.has_trial = (lease.trial_failures or 0) > 0
  lease.waits_for_code = lease.has_trial or (lease.wait_for_code or 0) > 0
  lease.released = {} -- the jobs that this script has let go of
  return lease
end

function leases.holds(id, execution) return try('HEXISTS', dq .. 'held:' .. id, execution) == 1 end

-- Sends the gathered writes, and brings the lease and RQ's view of the worker up to date with them.
function leases.save(lease, state)
  flush()
  local held = call('HLEN', lease.executions_key)
  call('HSET', lease.key, 'turn', lease.last_number, 'held', held, 'busy', exact(lease.busy), 'changed', exact(now))
  if lease.has_deferred and not lease.was_marked_deferred then call('HSET', lease.key, 'deferred', 1) end
  if state or (held > 0) ~= (lease.held > 0) then
    try('HSET', lease.worker_key, 'state', held > 0 and 'busy' or state or 'idle')
    if held == 0 then try('HDEL', lease.worker_key, 'current_job') end
  end
  if lease.last_job then try('HSET', lease.worker_key, 'current_job', lease.last_job) end
end

return leases
