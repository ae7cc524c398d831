-- Each lease shows up as an RQ worker. The field LEASE tells workers with the same --name apart.
--#use timestamp
local LEASE = 'dq:v1:lease'

local function register(lease)
  call('DEL', lease.worker_key)
  for field, value in pairs(cjson.decode(call('HGET', lease.key, 'registration'))) do later('HSET', lease.worker_key, field, value) end
  call('HSET', lease.worker_key, LEASE, lease.id, 'birth', timestamp(), 'last_heartbeat', timestamp(),
    'state', lease.held > 0 and 'busy' or 'idle')
  call('EXPIRE', lease.worker_key, lease.worker_ttl)
  try('SADD', rq .. 'workers', lease.worker_key)
  for _, queue in ipairs(lease.queues) do try('SADD', rq .. 'workers:' .. queue, lease.worker_key) end
end

local function unregister(lease)
  local registered = try('HGET', lease.worker_key, LEASE)
  if registered and registered ~= lease.id then return end
  try('SREM', rq .. 'workers', lease.worker_key)
  for _, queue in ipairs(lease.queues) do try('SREM', rq .. 'workers:' .. queue, lease.worker_key) end
  try('HSET', lease.worker_key, 'death', timestamp())
  call('EXPIRE', lease.worker_key, 60)
end
