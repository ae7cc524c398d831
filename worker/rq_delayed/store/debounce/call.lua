#!lua
-- Takes a call of `debounce`: replaces the job of the last call if that still waits, or else stores another.
-- runs.lua describes the records.
-- args: queue, name, id (for a new job), called_at, delay, max_wait (optional), and a receipt.
--       ARGV[2...]: the job's fields, but for large ones, which are in the hash `staged`.
-- Returns the job's id.
-- Invariant: a job is replaced only if it is found where no worker has yet taken it, so the last call always runs.
local jobs, places, moves, receipts =
  require('jobs.job'), require('jobs.places'), require('jobs.moves'), require('jobs.receipts')

local too_late = args.staged and require('jobs.staged').expect({ args.staged })
local answered = receipts.answer()
if answered then return { id = answered } end
local calls = dq .. 'debounce-calls:' .. args.queue
local bad_key = not fits(calls, 'hash') and calls or places.bad_key(args, 'scheduled') or places.bad_key(args, 'list')
if too_late or bad_key then return too_late or refusal(bad_key) end

local function given(field)
  for i = 2, #ARGV, 2 do
    if ARGV[i] == field then return ARGV[i + 1] end
  end
end

-- Returns the job as it is now. Further fields of the earlier one are kept.
local function store(id, ...)
  local hash, kept = rq .. 'job:' .. id, { ... }
  local values = kept[1] and call('HMGET', hash, ...)
  call('UNLINK', hash)
  call('HSET', hash, unpack(ARGV, 2))
  for i, field in ipairs(kept) do
    if values[i] then call('HSET', hash, field, values[i]) end
  end
  if args.staged then require('jobs.staged').take(hash, args.staged) end
  receipts.keep(id)
  return jobs.read(id, args.queue)
end

local earlier, place, first_call = require('debounce.runs').find_waiting(args.queue, args.name)
local id = place and earlier.id
if not place then
  first_call, id = args.called_at, args.id
end
local deadline = first_call + (args.max_wait or math.huge)

if
  place
  and place ~= 'scheduled'
  and deadline <= args.called_at
  and earlier.rate_limit_key == given('rate_limit_key')
then
  -- It has waited its longest. Were it scheduled again, a steady stream would keep it at the back of its queue.
  local job = store(id, 'status', 'enqueued_at', 'dq:v1:due', 'dq:v1:place')
  moves.start_ttl(job)
  if place == 'suspects' or (place == 'lane' and job.key ~= earlier.key) then
    places.remove(earlier, place)
    places.put(job, 'list', 'front')
  end
  return { id = id }
end

if place then places.remove(earlier, place) end
local job, due = store(id), math.min(args.called_at + args.delay, deadline)
if place then require('jobs.features').run('on_move', earlier, 'scheduled') end
places.put(job, 'scheduled', exact(due % 1 < 1e-6 and due + 1e-6 or due)) -- see `score_of`
call('HSET', calls, args.name, exact(first_call) .. ' ' .. id)
try('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
return { id = id }
