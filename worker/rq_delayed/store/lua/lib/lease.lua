-- A lease is the right to hold executions. One job process has it at a time.
--   leases       sorted set: lease id -> when it lapses
--   lease:<id>   hash: terms and registration (JSON, fixed), turn, held, busy, changed, retired, problem, draining
--   held:<id>    hash: execution -> its queue. An execution is RQ's "<job id>:<execution id>".
-- Long enough to outlast two calls in a row that hang, short enough that a dead pod costs seconds.
local LEASE_SECONDS = 8

-- Without these two no lease can be kept, and so no job can run.
local function bad_lease_key()
  if not holds(dq .. 'leases', 'zset') then return dq .. 'leases' end
  if not holds(dq .. 'state', 'hash') then return dq .. 'state' end
end

local function load_lease(id)
  local key, held_key = dq .. 'lease:' .. id, dq .. 'held:' .. id
  local terms, turn, held, busy, changed, retired =
    unpack(try('HMGET', key, 'terms', 'turn', 'held', 'busy', 'changed', 'retired') or {})
  if not terms then return nil end
  local lease = cjson.decode(terms)
  lease.id, lease.key, lease.held_key, lease.worker_key = id, key, held_key, rq .. 'worker:' .. lease.name
  lease.executions_key = lease.worker_key .. ':executions'
  lease.turn, lease.held, lease.retired = tonumber(turn), tonumber(held), retired
  if lease.version == '' then lease.version = nil end -- stored terms may also lack the field
  lease.busy = busy + held * (now - changed)
  return lease
end

-- Sends the gathered writes, and brings the lease and RQ's view of the worker up to date with them.
local function save_lease(lease, state)
  flush()
  local held = call('HLEN', lease.held_key)
  call('HSET', lease.key, 'turn', lease.turn, 'held', held, 'busy', exact(lease.busy), 'changed', exact(now))
  if state or (held > 0) ~= (lease.held > 0) then
    try('HSET', lease.worker_key, 'state', held > 0 and 'busy' or state or 'idle')
    if held == 0 then try('HDEL', lease.worker_key, 'current_job') end
  end
end

-- Of the idle processes that serve the same queues (`lease.line` is a digest of their names), one is the
-- watcher, and blocks on those queues. The others block on a wake-up list, so a new job wakes one process.
local function take_watch(lease)
  local watcher = try('GET', dq .. 'watcher:' .. lease.line)
  if watcher and watcher ~= lease.id then return false end
  call('SET', dq .. 'watcher:' .. lease.line, lease.id, 'EX', 3)
  return true
end

-- With `must_look`, the next watcher takes a turn first: only that tells it what a queue's rules hold back,
-- and when the next job is due.
local function pass_watch(lease, must_look)
  local watcher = try('GET', dq .. 'watcher:' .. lease.line)
  if watcher and watcher ~= lease.id then return end
  call('DEL', dq .. 'watcher:' .. lease.line)
  wake(dq .. 'bell:' .. lease.line, must_look and 'look')
end

-- With this many crashes a job is a suspect, and runs in a process of its own.
local function crashes_before_isolation(lease)
  return math.max(1, lease.max_crashes - 1)
end
