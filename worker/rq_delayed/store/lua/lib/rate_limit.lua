-- RQ's rate limiter: at most `concurrency` jobs of one key are queued or running.
--#use timestamp

local function is_limiter_sound(limit)
  local key = rq .. 'rl:' .. limit
  return holds(key, 'hash') and holds(key .. ':allowed', 'zset') and holds(key .. ':rate_limited', 'zset')
end

local function admit_waiting(limit)
  local key = rq .. 'rl:' .. limit
  local concurrency = tonumber(call('HGET', key, 'concurrency')) or 0
  while call('ZCARD', key .. ':allowed') < concurrency do
    local id = call('ZRANGE', key .. ':rate_limited', 0, 0)[1]
    if not id then return end
    local job = rq .. 'job:' .. id
    local queue, status, front = unpack(try('HMGET', job, 'origin', 'status', 'enqueue_at_front') or {})
    if queue and status == 'rate_limited' then
      if not try(front == '1' and 'LPUSH' or 'RPUSH', rq .. 'queue:' .. queue, id) then return end
      call('ZADD', key .. ':allowed', clock[1], id)
      call('HSET', job, 'status', 'queued', 'enqueued_at', timestamp())
    end
    call('ZREM', key .. ':rate_limited', id)
  end
end

-- Check `is_limiter_sound` first.
local function enter_limiter(id, limit, concurrency, front)
  local job = rq .. 'job:' .. id
  try('SADD', rq .. 'rl-keys', limit)
  call('HSET', rq .. 'rl:' .. limit, 'concurrency', concurrency)
  call('HSET', job, 'status', 'rate_limited')
  if front then call('HSET', job, 'enqueue_at_front', 1) end
  call('ZADD', rq .. 'rl:' .. limit .. ':rate_limited', exact(now), id)
  admit_waiting(limit)
end

-- A job that is queued again, or runs elsewhere, keeps its place.
local function leave_limiter(id, limit)
  local status = try('HGET', rq .. 'job:' .. id, 'status')
  if status ~= 'queued' and status ~= 'started' and is_limiter_sound(limit) then
    call('ZREM', rq .. 'rl:' .. limit .. ':allowed', id)
    admit_waiting(limit)
  end
end
