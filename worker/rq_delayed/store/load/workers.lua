-- Reads the live job processes of a resource, in steps.
local leases = require('leases.lease')

local SAMPLED_IN_ALL = 4000 -- executions, in search of each lease's oldest

-- An execution's id is its lease's and 16 digits that grow with each claim, so only one record is read.
-- One with another lease's id is only held to record its termination.
local function oldest_job_seconds(lease, most)
  local oldest, first
  for _, execution in ipairs(lease.held > 0 and try('HRANDFIELD', lease.executions_key, most) or NONE) do
    local order = execution:sub(-16)
    if (not first or order < first) and execution:sub(-16 - #lease.id, -17) == lease.id then
      oldest, first = execution, order
    end
  end
  local started = oldest and tonumber(try('HGET', rq .. 'execution:' .. oldest, 'created_at') or '')
  return started and math.max(0, now - started) or 0
end

-- `after` is the last lease of this cursor that has been read, if a step had to stop.
-- A small set comes whole, whatever the count.
return function(resource, first_cursor, after)
  local cursor, entries = unpack(try('ZSCAN', dq .. 'leases', first_cursor, 'COUNT', 50) or { '0', NONE })
  local live, workers, sampled = {}, {}, 0
  for i = 1, #entries, 2 do
    local lease = tonumber(entries[i + 1]) >= now and leases.load(entries[i])
    if lease and lease.resource == resource and not lease.is_closing then live[#live + 1] = lease end
  end
  table.sort(live, function(a, b) return a.id < b.id end)
  for _, lease in ipairs(live) do
    if lease.id > (after or '') then
      if sampled >= SAMPLED_IN_ALL then return { cursor = first_cursor, after = workers.last, workers = workers } end
      sampled, workers.last = sampled + lease.held, lease.id
      workers[#workers + 1] = named({
        lease = lease.id,
        name = lease.name,
        pool = lease.pool,
        pod = lease.pod,
        slots = lease.slots,
        running = lease.held,
        busy_seconds = lease.busy,
        retired = lease.retired,
        problem = call('HGET', lease.key, 'problem'),
        oldest_job_seconds = oldest_job_seconds(lease, SAMPLED_IN_ALL),
        version = lease.version,
        features = lease.features,
      })
    end
  end
  return { cursor = cursor, workers = workers }
end
