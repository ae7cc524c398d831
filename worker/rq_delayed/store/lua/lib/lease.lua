-- A lease is one job process's right to hold executions.
--   leases       sorted set: lease id -> when it lapses
--   lease:<id>   hash: terms (JSON, fixed), turn, held, busy, changed, retired
--   held:<id>    hash: execution -> its queue. An execution is RQ's "<job id>:<execution id>".
-- Long enough to outlast two calls in a row that hang, short enough that a dead pod costs seconds.
local LEASE_SECONDS = 8
local CRASHES = 'dq:v1:crashes' -- a field of the job's hash
local VERDICT, DETAIL, TRIES = 'dq:v1:verdict', 'dq:v1:detail', 'dq:v1:tries' -- fields of the execution's
local LIMIT = 'dq:v1:limit' -- of the execution's too: its job's rate limit key

local function load_lease(id)
  local key = dq .. 'lease:' .. id
  local terms, turn, held, busy, changed, retired =
    unpack(call('HMGET', key, 'terms', 'turn', 'held', 'busy', 'changed', 'retired'))
  if not terms then return nil end
  local lease = cjson.decode(terms)
  lease.id, lease.key, lease.held_key, lease.worker_key = id, key, dq .. 'held:' .. id, rq .. 'worker:' .. lease.name
  lease.turn, lease.held, lease.retired = tonumber(turn), tonumber(held), retired
  lease.busy = busy + held * (now - changed)
  return lease
end

-- Sends the gathered writes, and brings the lease and RQ's view of the worker up to date with them.
local function save_lease(lease, state)
  flush()
  local held = call('HLEN', lease.held_key)
  call('HSET', lease.key, 'turn', lease.turn, 'held', held, 'busy', exact(lease.busy), 'changed', exact(now))
  if state or (held > 0) ~= (lease.held > 0) then
    call('HSET', lease.worker_key, 'state', held > 0 and 'busy' or state or 'idle')
    if held == 0 then call('HDEL', lease.worker_key, 'current_job') end
  end
end

-- One idle process watches the queues for all that serve the same ones; the others block on a bell.
-- So a new job wakes one process, however many are idle.
local function take_watch(lease)
  local watcher = call('GET', dq .. 'watcher:' .. lease.line)
  if watcher and watcher ~= lease.id then return false end
  call('SET', dq .. 'watcher:' .. lease.line, lease.id, 'EX', 3)
  return true
end

local function pass_watch(lease)
  local watcher = call('GET', dq .. 'watcher:' .. lease.line)
  if watcher and watcher ~= lease.id then return end
  call('DEL', dq .. 'watcher:' .. lease.line)
  ring(dq .. 'bell:' .. lease.line)
end
