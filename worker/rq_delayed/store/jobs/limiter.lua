-- RQ's `RateLimit`: at most `concurrency` jobs of one limit are queued or running, and the rest wait here.
--   rl:<limit>, with :allowed and :rate_limited   RQ's records
--   limiters-behind                               set: the limits that may have room for more
-- It is both a place (places.lua) and a feature (features.lua).
local jobs, places = require('jobs.job'), require('jobs.places')
local limiter = {}

local BEHIND = dq .. 'limiters-behind'
local looks_left = 200

local function key_of(limit) return rq .. 'rl:' .. limit end

local function bad_key_of(limit)
  local key = key_of(limit)
  if not fits(key, 'hash') then return key end
  for _, part in ipairs({ ':allowed', ':rate_limited' }) do
    if not fits(key .. part, 'zset') then return key .. part end
  end
end

local function admit_waiting(limit)
  local key = key_of(limit)
  local concurrency = tonumber(call('HGET', key, 'concurrency')) or 0
  while call('ZCARD', key .. ':allowed') < concurrency do
    local id = call('ZRANGE', key .. ':rate_limited', 0, 0)[1]
    if not id then return end
    if looks_left <= 0 or require('jobs.lists').is_spent() then return try('SADD', BEHIND, limit) end
    looks_left = looks_left - 1
    local job = jobs.read(id)
    local is_waiting = not places.is_stale(job, 'limiter', limit)
    if is_waiting and places.bad_key(job, 'list') then return end
    call('ZREM', key .. ':rate_limited', id)
    if is_waiting then
      call('ZADD', key .. ':allowed', second, id)
      places.put(job, 'list', job.enqueue_at_front == '1' and 'front', 'enqueued_at', require('jobs.timestamp'))
    end
  end
end

-- Frees a job's slot, unless it is queued again, runs elsewhere, or snoozes and keeps its turn.
function limiter.release(id, limit)
  local status, its_limit, hold =
    unpack(try('HMGET', rq .. 'job:' .. id, 'status', 'rate_limit_key', 'dq:v1:hold') or NONE)
  local needs_it = status == 'queued' or status == 'started' or (status == 'scheduled' and hold)
  if not (its_limit == limit and needs_it) and not bad_key_of(limit) then
    call('ZREM', key_of(limit) .. ':allowed', id)
    admit_waiting(limit)
  end
end

function limiter.has_slot(job) return try('ZSCORE', key_of(job.rate_limit_key) .. ':allowed', job.id) end

-- Returns whether more is left.
function limiter.catch_up()
  while looks_left > 0 and not require('jobs.lists').is_spent() do
    local limit = try('SPOP', BEHIND)
    if not limit then return false end
    looks_left = looks_left - 1
    if not bad_key_of(limit) then admit_waiting(limit) end
  end
  return true
end

-- An earlier job with its id may still run, and have had no slot.
local function runs_with_slot(job, limit)
  if not places.has(job, 'running') then return false end
  for _, id in ipairs(try('ZRANGE', rq .. 'executions:' .. job.id, -100, -1) or NONE) do
    if try('HGET', rq .. 'execution:' .. job.id .. ':' .. id, 'dq:v1:limit') == limit then return true end
  end
  return job.status == 'started' -- under a stock worker
end

-- A running job keeps its slot until its execution is closed.
function limiter.on_move(job, to)
  local limit = job.rate_limit_key
  if not limit or to == 'limiter' or job.keeps_slot or runs_with_slot(job, limit) then return end
  limiter.release(job.id, limit)
end

function limiter.on_start(job)
  if job.rate_limit_key then try('HSET', rq .. 'execution:' .. job.execution, 'dq:v1:limit', job.rate_limit_key) end
end

function limiter.bad_key(_, job) return bad_key_of(job.rate_limit_key) end

function limiter.is_current(_, job, limit)
  return job.rate_limit_key == limit and (job.status == 'rate_limited' or not places.find(job, 'limiter'))
end

function limiter.has(_, _, job)
  return job.rate_limit_key and try('ZSCORE', key_of(job.rate_limit_key) .. ':rate_limited', job.id) and true
end

function limiter.add(_, job, concurrency)
  local limit = job.rate_limit_key
  try('SADD', rq .. 'rl-keys', limit)
  call('HSET', key_of(limit), 'concurrency', concurrency)
  call('ZADD', key_of(limit) .. ':rate_limited', exact(now), job.id)
  admit_waiting(limit)
end

function limiter.remove(_, _, job)
  return job.rate_limit_key and try('ZREM', key_of(job.rate_limit_key) .. ':rate_limited', job.id) == 1
end

-- One limit may have jobs of any queue, and only each job says which. Past so many, the count is from a sample.
local MOST_COUNTED, counts = 300, nil

local function count_by_queue()
  local limits, sizes, total = try('SRANDMEMBER', rq .. 'rl-keys', MOST_COUNTED) or NONE, {}, 0
  for i, limit in ipairs(limits) do
    sizes[i] = try('ZCARD', key_of(limit) .. ':rate_limited') or 0
    total = total + sizes[i]
  end
  local found, limits_for_each = {}, total > 0 and call('SCARD', rq .. 'rl-keys') / #limits
  for i, size in ipairs(sizes) do
    local drawn = size > 0 and math.min(size, math.ceil(size * MOST_COUNTED / total))
    for _, id in ipairs(drawn and call('ZRANDMEMBER', key_of(limits[i]) .. ':rate_limited', drawn) or NONE) do
      local queue = try('HGET', rq .. 'job:' .. id, 'origin')
      if queue then found[queue] = (found[queue] or 0) + size / drawn * limits_for_each end
    end
  end
  return found
end

function limiter.count(_, queue)
  counts = counts or count_by_queue()
  return math.floor((counts[queue] or 0) + 0.5)
end

return limiter
