#!lua
-- Stores jobs, and schedules or queues them. A batch in JSON costs a client far less than a command for each job.
-- args: queue, is_keyed (a job that it queues has a key), jobs: {id, score, ttl, field, value...}..., and a receipt.
-- A job whose score is empty is queued, and only such a job has a ttl.
-- Invariant: as in add.lua.
--#use job_key receipts

if receipt_answer() then return 1 end
local scheduled, list = rq .. 'scheduled:' .. args.queue, rq .. 'queue:' .. args.queue
local keys, is_due_soon = {}, false
for i, job in ipairs(args.jobs) do
  local place, kind = job[2] == '' and list or scheduled, job[2] == '' and 'list' or 'zset'
  if not holds(place, kind) then return refusal(place) end
  keys[i] = rq .. 'job:' .. job[1]
end
-- Most ids are new, which one command shows.
if call('EXISTS', unpack(keys)) > 0 then
  for _, key in ipairs(keys) do
    if not holds(key, 'hash') then return refusal(key) end
  end
  --#use earlier_life
  for i, job in ipairs(args.jobs) do
    for field = 4, types[keys[i]] == 'hash' and #job or 0, 2 do
      if job[field] == 'created_at' then end_earlier_life(keys[i], job[1], job[field + 1], job[2] == '' and args.queue) end
    end
  end
end

-- Callers that share a batch may give one id twice. The last job stands, in its own place.
local last = {}
for i, job in ipairs(args.jobs) do last[job[1]] = i end

for i, job in ipairs(args.jobs) do
  local id, score, ttl = unpack(job, 1, 3)
  if last[id] == i then
    call('HSET', keys[i], unpack(job, 4))
    if ttl ~= '' then try('EXPIRE', keys[i], ttl) end
    if score == '' then later('RPUSH', list, id) else later('ZADD', scheduled, score, id) end
    is_due_soon = is_due_soon or (score ~= '' and tonumber(score) < now + 1)
  end
end
flush()
try('SADD', rq .. 'queues', list)
if args.is_keyed then mark_keyed(args.queue) end
if is_due_soon then wake(dq .. 'timer-bell:' .. args.queue) end
keep_receipt(1)
return 1
