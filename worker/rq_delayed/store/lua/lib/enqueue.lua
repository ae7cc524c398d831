-- Puts a stored job on its queue as RQ's scheduler would. Returns false if there is no such job,
-- or if `only_status` is given and is not the job's.
local function enqueue(queue, id, due, only_status)
  local job = rq .. 'job:' .. id
  -- pcall: a key of the wrong type must not stop the jobs behind it.
  local fields = redis.pcall('HMGET', job, 'status', 'timeout', 'ttl', 'enqueue_at_front',
    'enqueue_at_front_on_retry', 'ended_at', 'rate_limit_key', 'rate_limit_concurrency')
  local status, timeout, ttl, at_front, front_on_retry, ended_at, limit, concurrency = unpack(fields)
  if not status or status == 'canceled' or (only_status and status ~= only_status) then return false end

  local front = at_front == '1' or (front_on_retry == '1' and ended_at and ended_at ~= '')
  if not timeout then call('HSET', job, 'timeout', 180) end
  if ttl and string.match(ttl, '^[1-9]%d*$') then redis.pcall('EXPIRE', job, ttl) end
  if limit and tonumber(concurrency) then
    enter_limiter(id, limit, concurrency, front)
  else
    call('HSET', job, 'status', 'queued', 'enqueued_at', timestamp(), DUE, due or '')
    later(front and 'LPUSH' or 'RPUSH', rq .. 'queue:' .. queue, id)
  end
  return true
end
