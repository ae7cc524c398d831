-- RQ's records of workers. Each lease shows up as one, and the field LEASE tells those with the same name apart.
local leases = require('leases.lease')
local workers = {}

local LEASE = 'dq:v1:lease'
local QUEUES_PER_BEAT = 8

local function enlist(lease)
  try('SADD', rq .. 'workers', lease.worker_key)
  for _, queue in ipairs(lease.queues) do
    try('SADD', rq .. 'workers:' .. queue, lease.worker_key)
  end
end

-- The same for a few queues, which take turns, as a worker may have thousands. Returns whether any lacked it.
local function add_some(lease)
  local added, count = try('SADD', rq .. 'workers', lease.worker_key) or 0, #lease.queues
  for i = 1, math.min(count, QUEUES_PER_BEAT) do
    local queue = lease.queues[(second * QUEUES_PER_BEAT + i) % count + 1]
    added = added + (try('SADD', rq .. 'workers:' .. queue, lease.worker_key) or 0)
  end
  return added > 0
end

function workers.register(lease)
  local timestamp, key = require('jobs.timestamp'), lease.worker_key
  call('DEL', key)
  for field, value in pairs(cjson.decode(call('HGET', lease.key, 'registration'))) do
    later('HSET', key, field, value)
  end
  local state = lease.held > 0 and 'busy' or 'idle'
  call('HSET', key, LEASE, lease.id, 'birth', timestamp, 'last_heartbeat', timestamp, 'state', state)
  call('EXPIRE', key, lease.worker_ttl)
  enlist(lease)
end

-- Also puts back whatever of the registration has expired in an outage, or has been deleted.
function workers.beat(lease)
  local record = try('HMGET', lease.worker_key, LEASE, 'birth', 'death') or NONE
  if record[1] and record[2] and not record[3] then
    if add_some(lease) then enlist(lease) end
  else
    workers.register(lease)
  end
  call('HSET', lease.worker_key, 'last_heartbeat', require('jobs.timestamp'))
  call('EXPIRE', lease.worker_key, lease.worker_ttl)
end

function workers.unregister(lease)
  local registered = try('HGET', lease.worker_key, LEASE)
  if registered and registered ~= lease.id then return end
  try('SREM', rq .. 'workers', lease.worker_key)
  for _, queue in ipairs(lease.queues) do
    try('SREM', rq .. 'workers:' .. queue, lease.worker_key)
  end
  try('HSET', lease.worker_key, 'death', require('jobs.timestamp'))
  call('EXPIRE', lease.worker_key, 60)
end

-- A lease for each of a sample of a queue's live workers. That of a stock worker is empty.
-- One that was killed stays in RQ's set, but its record expires. A foreign key could be in another cluster slot.
function workers.serving(queue)
  local found = {}
  for _, key in ipairs(try('SRANDMEMBER', rq .. 'workers:' .. queue, 100) or NONE) do
    local record = key:sub(1, #rq) == rq and try('HMGET', key, 'birth', LEASE) or NONE
    if record[1] then found[#found + 1] = record[2] and leases.load(record[2]) or NONE end
  end
  return found
end

local kinds = {}

-- Whether a queue has stock workers, and whether it has ours.
local function kinds_of(queue)
  if not kinds[queue] then
    kinds[queue] = {}
    for _, lease in ipairs(workers.serving(queue)) do
      kinds[queue][lease.id and 'ours' or 'stock'] = true
    end
  end
  return kinds[queue]
end

function workers.has_stock(queue) return kinds_of(queue).stock end

function workers.has_only_stock(queue) return kinds_of(queue).stock and not kinds_of(queue).ours end

return workers
