#!lua
-- Takes a call of `debounce`: replaces the job of the last call if that still waits, or else stores another.
--   debounce-calls:<queue>   hash: name -> "<when its first call was> <the job that waits>"
--   debounce-runs:<queue>    hash: name -> "<lease> <execution>" of its last run. Timers sweep both
-- args: queue, name, id (for a new job), called_at, delay, max_wait (optional), and a receipt. ARGV[2...]: the job's hash.
-- Returns the job's id.
-- Invariant: a job is replaced only if it is found where no worker has yet taken it, so the last call always runs.
--#use lanes enqueue receipts

local answered = receipt_answer()
if answered then return answered end
local calls, scheduled = dq .. 'debounce-calls:' .. args.queue, rq .. 'scheduled:' .. args.queue
local list = rq .. 'queue:' .. args.queue
for key, wanted in pairs({[calls] = 'hash', [scheduled] = 'zset', [list] = 'list'}) do
  if not holds(key, wanted) then return refusal(key) end
end

local function limiter_of(limit)
  return rq .. 'rl:' .. limit .. ':rate_limited'
end

-- Returns scheduled, limiter, lane or list, if this name's job waits there, and its key in RQ's rate limiter.
local function place_of(id)
  local status, name, created_at, limit =
    unpack(try('HMGET', rq .. 'job:' .. id, 'status', 'dq:v1:debounce', 'created_at', 'rate_limit_key') or {})
  if status == 'canceled' or if_current(name, created_at) ~= args.name then return nil end
  if call('ZSCORE', scheduled, id) then return 'scheduled' end
  if limit and try('ZSCORE', limiter_of(limit), id) then return 'limiter', limit end
  if status ~= 'queued' then return nil end
  local _, _, is_in_lane = find_lane(args.queue, id)
  return is_in_lane and 'lane' or call('LPOS', list, id, 'RANK', -1) and 'list' or nil, limit
end

-- A field of this call's job, or false.
local function given(field)
  for i = 2, #ARGV, 2 do
    if ARGV[i] == field then return ARGV[i + 1] end
  end
  return false
end

local first_call, id = string.match(call('HGET', calls, args.name) or '', '^(%S+) (.*)$')
local place, limit
if id then place, limit = place_of(id) end
if not place then first_call, id = args.called_at, args.id end
local job, deadline = rq .. 'job:' .. id, first_call + (args.max_wait or math.huge)

if place and place ~= 'scheduled' and deadline <= args.called_at and limit == given('rate_limit_key') then
  -- It has waited its longest. Were it scheduled again, a steady stream would keep it at the back of its queue.
  local kept = {'status', 'enqueued_at', DUE, PLACE}
  local flow, key = find_lane(args.queue, id)
  local values = call('HMGET', job, unpack(kept))
  call('DEL', job)
  call('HSET', job, unpack(ARGV, 2))
  for i, field in ipairs(kept) do
    if values[i] then call('HSET', job, field, values[i]) end
  end
  start_ttl(job, given('ttl'))
  if place == 'lane' and key ~= key_of(id) then
    note_removal(flow, key, call('ZREM', lane_of(flow, key), id)) -- this call has another key
    save_flow(flow)
    call('LPUSH', list, id)
  end
  keep_receipt(id)
  return id
end

if place == 'lane' then remove_from_lane(args.queue, id) end
if place == 'list' then call('LREM', list, -1, id) end
if place == 'limiter' then call('ZREM', limiter_of(limit), id) end
call('DEL', job)
call('HSET', job, unpack(ARGV, 2))
if place and limit then leave_limiter(id, limit) end
local due = math.min(args.called_at + args.delay, deadline)
call('ZADD', scheduled, exact(due % 1 < 1e-6 and due + 1e-6 or due), id) -- see `score_of`
call('HSET', calls, args.name, exact(first_call) .. ' ' .. id)
try('SADD', rq .. 'queues', list)
if due < now + 1 then wake(dq .. 'timer-bell:' .. args.queue) end
keep_receipt(id)
return id
