-- Who serves a queue, from a sample of RQ's list of its workers.
--#use lease

-- A lease for each live worker. That of a stock worker is empty.
local function leases_serving(queue)
  local leases = {}
  for _, worker in ipairs(try('SRANDMEMBER', rq .. 'workers:' .. queue, 100) or {}) do
    local birth, lease_id = unpack(worker:sub(1, #rq) == rq and try('HMGET', worker, 'birth', 'dq:v1:lease') or {})
    if birth then leases[#leases + 1] = lease_id and load_lease(lease_id) or {} end
  end
  return leases
end

-- Stock workers find only what is on RQ's list.
local function is_served_only_without_lanes(queue)
  local leases = leases_serving(queue)
  for _, lease in ipairs(leases) do
    if lease.id then return false end
  end
  return #leases > 0
end
