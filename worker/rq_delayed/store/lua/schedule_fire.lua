#!lua
-- Enqueues one run of a schedule. schedules_sync.lua describes the state.
-- args: group, name, digest, due (ms), forbid_overlap, queue, id. ARGV[2...]: the job's hash.
--       by_hand and set_digest, for an extra run that moves neither the cursor nor the count of skips.
-- Returns {outcome, the last run's id or ''}. The outcome is fired, skipped, unknown (the group has no such
-- schedule), or stale: the due time has been dealt with, or the schedules have changed.
-- Invariant: each due time fires at most once, and never early.
--#use enqueue

-- A run that waits for a retry or is snoozed is `scheduled`. One that a pause or a limit holds is `queued`.
local UNFINISHED = {queued = true, started = true, scheduled = true}

local states = dq .. 'schedules:' .. args.group
local stored = call('HGET', states, args.name)
local state = stored and cjson.decode(stored)
if args.by_hand then
  if state and state.lastJob == args.id then return {'fired', args.id} end -- sent again after a lost reply
  local in_force = call('HGET', dq .. 'schedules-lead:' .. args.group, 'digest')
  if in_force and in_force ~= args.set_digest then return {'stale', ''} end
end
if not state then return {'unknown', ''} end
if state.digest ~= args.digest then return {'stale', ''} end
if not args.by_hand and (args.due <= state.cursor or args.due > now * 1000) then return {'stale', ''} end

local outcome = 'fired'
if args.forbid_overlap and state.lastJob and UNFINISHED[try('HGET', rq .. 'job:' .. state.lastJob, 'status')] then
  if args.by_hand then return {'skipped', state.lastJob} end
  outcome, state.skipped = 'skipped', state.skipped + 1
else
  call('HSET', rq .. 'job:' .. args.id, unpack(ARGV, 2))
  try('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
  if enqueue(args.queue, args.id, exact(args.due / 1000)) == 'blocked' then put_off(args.queue, args.id) end
  flush()
  state.lastDue, state.lastJob = args.due, args.id
end
if not args.by_hand then state.cursor = args.due end
call('HSET', states, args.name, cjson.encode(state))
return {outcome, state.lastJob}
