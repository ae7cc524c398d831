#!lua
-- Enqueues one run of a schedule. sync.lua describes the state.
-- args: group, name, digest, due (ms), forbid_overlap, queue, id. ARGV[2...]: the job's hash.
--       by_hand and set_digest, for an extra run that moves neither the cursor nor the count of skips.
-- Returns the outcome and the last run's id. The outcome is fired, skipped, unknown (the group has no such
-- schedule), or stale: the due time has been dealt with, or the schedules have changed.
-- Invariant: each due time fires at most once, and never early.

local jobs = require('jobs.job')

local function is_unfinished(id)
  local job = id and jobs.read(id)
  return job and not require('jobs.places').has_ended(job)
end

local states = dq .. 'schedules:' .. args.group
local stored = call('HGET', states, args.name)
local state = stored and cjson.decode(stored)
if args.by_hand then
  if state and state.lastJob == args.id then return { outcome = 'fired', last_job = args.id } end -- sent again after a lost reply
  local in_force = call('HGET', dq .. 'schedules-lead:' .. args.group, 'digest')
  if in_force and in_force ~= args.set_digest then return { outcome = 'stale' } end
end
if not state then return { outcome = 'unknown' } end
if state.digest ~= args.digest then return { outcome = 'stale' } end
if not args.by_hand and (args.due <= state.cursor or args.due > now * 1000) then return { outcome = 'stale' } end

local outcome = 'fired'
if args.forbid_overlap and is_unfinished(state.lastJob) then
  if args.by_hand then return { outcome = 'skipped', last_job = state.lastJob } end
  outcome, state.skipped = 'skipped', state.skipped + 1
else
  call('HSET', rq .. 'job:' .. args.id, unpack(ARGV, 2))
  try('SADD', rq .. 'queues', rq .. 'queue:' .. args.queue)
  require('jobs.moves').enqueue_or_put_off(jobs.read(args.id, args.queue), exact(args.due / 1000))
  state.lastDue, state.lastJob = args.due, args.id
end
if not args.by_hand then state.cursor = args.due end
call('HSET', states, args.name, cjson.encode(state))
return { outcome = outcome, last_job = state.lastJob }
