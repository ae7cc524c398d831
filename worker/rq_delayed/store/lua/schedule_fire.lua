#!lua
-- Enqueues one run of a schedule. schedules_sync.lua describes the state.
-- args: group, name, digest, due (ms), forbid_overlap, queue, id. ARGV[2...]: the job's hash.
-- Returns fired, skipped, or stale: it has been dealt with, or the schedule has changed.
-- Invariant: each due time fires at most once, and never early.
--#use enqueue

local UNFINISHED = {queued = true, started = true, scheduled = true}

local states = dq .. 'schedules:' .. args.group
local stored = call('HGET', states, args.name)
local state = stored and cjson.decode(stored)
if not state or state.digest ~= args.digest or args.due <= state.cursor or args.due > now * 1000 then
  return 'stale'
end

local outcome = 'fired'
if args.forbid_overlap and state.lastJob and UNFINISHED[try('HGET', rq .. 'job:' .. state.lastJob, 'status')] then
  outcome, state.skipped = 'skipped', state.skipped + 1
else
  call('HSET', rq .. 'job:' .. args.id, unpack(ARGV, 2))
  try('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
  if enqueue(args.queue, args.id, exact(args.due / 1000)) == 'blocked' then put_off(args.queue, args.id) end
  flush()
  state.lastDue, state.lastJob = args.due, args.id
end
state.cursor = args.due
call('HSET', states, args.name, cjson.encode(state))
return outcome
