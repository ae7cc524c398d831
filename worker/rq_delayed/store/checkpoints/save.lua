#!lua flags=allow-oom
-- Saves the checkpoints of running jobs, and notes those whose function a drain has ended. A repeat does nothing.
-- args: lease, number (higher in each call of a process), entries: {execution[, value][, trace][, is_interrupted][, goes_back]}...
-- Returns each execution's ownership.
-- Invariant: only an attempt that owns its job writes.
local leases, executions, progress =
  require('leases.lease'), require('leases.executions'), require('checkpoints.progress')

local lease, answers, going_back = leases.load(args.lease), {}, {}
for i, entry in ipairs(args.entries) do
  local queue = lease and try('HGET', lease.executions_key, entry.execution)
  local answer, job = executions.ownership(lease, queue, entry.execution, true)
  if answer == 'owned' and entry.value then progress.save(job, entry.value, args.number) end
  if answer == 'owned' and entry.trace then call('HSET', job.hash, 'dq:v1:trace', entry.trace) end
  if answer == 'owned' and entry.is_interrupted then progress.mark_interrupted(job) end
  if queue and entry.goes_back then going_back[#going_back + 1] = entry.execution end
  answers[i] = answer
end
if going_back[1] then
  require('leases.hand_back').some(lease, going_back, 'interrupted', '')
  leases.save(lease)
end
return { answers = answers }
