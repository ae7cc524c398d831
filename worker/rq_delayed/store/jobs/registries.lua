-- The places that are RQ's registries: sorted sets of ids. places.lua says what these functions do.
local registries = {}

function registries.bad_key(place, job)
  local key = of_queue(place.prefix, job.queue)
  return not fits(key, 'zset') and key
end

function registries.has(place, queue, job)
  local key = of_queue(place.prefix, queue)
  flush(key)
  return try('ZSCORE', key, job.id) and true
end

function registries.add(place, job, score)
  if place.expires then return later('ZADD', of_queue(place.prefix, job.queue), score, job.id) end
  call('ZADD', rq .. place.prefix .. job.queue, score, job.id)
  -- The timer looks often enough for any later job.
  if place.status == 'scheduled' and tonumber(score) < now + 1 then wake(dq .. 'timer-bell:' .. job.queue) end
end

function registries.remove(place, queue, job)
  if place.expires then flush() end
  return try('ZREM', of_queue(place.prefix, queue), job.id) == 1
end

-- RQ leaves an expired job's id until its next cleaning. A negative score never expires.
function registries.count(place, queue)
  flush()
  local key = rq .. place.prefix .. queue
  local size = try('ZCARD', key) or 0
  return size > 0 and place.expires and size - call('ZCOUNT', key, 0, exact(now)) or size
end

return registries
