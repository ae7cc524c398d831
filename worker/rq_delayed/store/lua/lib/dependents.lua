local function have_dependencies_ended(id)
  for _, parent in ipairs(call('SMEMBERS', rq .. 'job::' .. id .. ':dependencies')) do -- RQ's two colons
    local status = call('HGET', rq .. 'job:' .. parent, 'status')
    if status and status ~= 'finished' and status ~= 'failed' then return false end
  end
  return true
end

-- Queues the jobs that waited for this one and allow it to fail. RQ does so in a step after the failure,
-- which a crash would skip, and by which a job that another parent has just released would be queued twice.
local function release_dependents_of_failed(parent)
  local dependents = rq .. 'job:' .. parent .. ':dependents'
  for _, id in ipairs(call('SMEMBERS', dependents)) do
    local status, queue, allows_failure =
      unpack(redis.pcall('HMGET', rq .. 'job:' .. id, 'status', 'origin', 'allow_dependency_failures'))
    if status == 'deferred' and queue and allows_failure == '1' and have_dependencies_ended(id) then
      later('SREM', dependents, id)
      later('ZREM', rq .. 'deferred:' .. queue, id)
      enqueue(queue, id)
    end
  end
end
