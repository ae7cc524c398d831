#!lua
-- Stores jobs, and schedules or queues them. A batch in JSON costs a client far less than a command for each job.
-- args: queue, unique, is_keyed (a job that it queues has a key), jobs: {id, score, ttl, field, value...}...
-- A job whose score is empty is queued, and only such a job has a ttl.
-- Returns 1, or with `unique` 0 if a job with one of the ids exists, and then it stores none.
--#use job_key

local scheduled, list = rq .. 'scheduled:' .. args.queue, rq .. 'queue:' .. args.queue
local keys, is_due_soon = {}, false
for i, job in ipairs(args.jobs) do
  local place, kind = job[2] == '' and list or scheduled, job[2] == '' and 'list' or 'zset'
  if not holds(place, kind) then return refusal(place) end
  keys[i] = rq .. 'job:' .. job[1]
end
-- Most ids are new, which one command shows.
local has_old = call('EXISTS', unpack(keys)) > 0
if has_old and args.unique then return 0 end
for _, key in ipairs(has_old and keys or {}) do
  if not holds(key, 'hash') then return refusal(key) end
end

-- A client may send a call again when its reply is late. A list, unlike a sorted set, would get the id twice.
local function is_queued_already(key, job)
  for i = 4, #job, 2 do
    if job[i] == 'created_at' then return job[2] == '' and call('HGET', key, 'created_at') == job[i + 1] end
  end
end

local function store(key, job)
  local id, score, ttl = unpack(job, 1, 3)
  call('HSET', key, unpack(job, 4))
  if ttl ~= '' then
    try('EXPIRE', key, ttl)
  elseif has_old then
    call('PERSIST', key) -- an earlier job with this id may have left an expiry
  end
  if score == '' then later('RPUSH', list, id) else later('ZADD', scheduled, score, id) end
  is_due_soon = is_due_soon or (score ~= '' and tonumber(score) < now + 1)
end

for i, job in ipairs(args.jobs) do
  if not (has_old and is_queued_already(keys[i], job)) then store(keys[i], job) end
end
flush()
try('SADD', rq .. 'queues', list)
if args.is_keyed then mark_keyed(args.queue) end
if is_due_soon then wake(dq .. 'timer-bell:' .. args.queue) end
return 1
