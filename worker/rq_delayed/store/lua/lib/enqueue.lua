--#use timestamp rate_limit
local LONGEST_SECONDS = 100 * 365 * 86400 -- as in outcomes.py

-- Pushes a job's id and marks it as queued. Check first that the queue `holds` a list.
local function push(queue, id, front, due)
  call('HSET', rq .. 'job:' .. id, 'status', 'queued', 'enqueued_at', timestamp(), DUE, due or '')
  later(front and 'LPUSH' or 'RPUSH', rq .. 'queue:' .. queue, id)
end

-- A waiting job expires by its own `ttl` alone, and not by one that an earlier job with its id left.
local function start_ttl(job, ttl)
  ttl = tonumber(ttl or '')
  if ttl and ttl > 0 and ttl <= LONGEST_SECONDS then
    call('EXPIRE', job, math.ceil(ttl))
  else
    call('PERSIST', job)
  end
end

-- Puts a stored job on its queue as RQ's scheduler would. Returns queued, or why it wrote nothing:
--   missing   there is no such job
--   unwanted  it is canceled, or `only_status` is given and is not its status
--   blocked   a key that it needs is of the wrong type
local function enqueue(queue, id, due, only_status)
  local job = rq .. 'job:' .. id
  local status, timeout, ttl, at_front, front_on_retry, ended_at, limit, concurrency, put_back_until, key = unpack(
    try('HMGET', job, 'status', 'timeout', 'ttl', 'enqueue_at_front', 'enqueue_at_front_on_retry', 'ended_at',
      'rate_limit_key', 'rate_limit_concurrency', 'dq:v1:put_back_until', 'dq:v1:key') or {})
  if not status then return 'missing' end
  if status == 'canceled' or (only_status and status ~= only_status) then return 'unwanted' end
  local is_limited = limit and tonumber(concurrency)
  if not holds(rq .. 'queue:' .. queue, 'list') or (is_limited and not is_limiter_sound(limit)) then
    return 'blocked'
  end

  if key then
    --#use job_key
    if key_of(id) ~= '' then mark_keyed(queue) end
  end
  if put_back_until and due and tonumber(put_back_until) == tonumber(due) then
    push(queue, id, true, due) -- it has waited for code or snoozed, and has kept its turn and its limiter's slot
    return 'queued'
  end
  local front = at_front == '1' or (front_on_retry == '1' and ended_at and ended_at ~= '')
  if not timeout then call('HSET', job, 'timeout', 180) end
  start_ttl(job, ttl)
  if is_limited then enter_limiter(id, limit, concurrency, front) else push(queue, id, front, due) end
  return 'queued'
end

-- The last place for a job that can go nowhere else: a person can find it there, and requeue it.
local function mark_failed(queue, id)
  call('HSET', rq .. 'job:' .. id, 'status', 'failed')
  try('ZADD', rq .. 'failed:' .. queue, '+inf', id)
end

-- Leaves a blocked job to the timer, which queues it once someone has mended the key.
local function put_off(queue, id)
  if try('ZADD', rq .. 'scheduled:' .. queue, exact(now + 1), id) then
    call('HSET', rq .. 'job:' .. id, 'status', 'scheduled')
  else
    mark_failed(queue, id)
  end
end
