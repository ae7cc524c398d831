#!lua flags=allow-oom
-- Saves the checkpoints of running jobs, and notes those whose function a drain has ended. A repeat does nothing.
-- args: lease, number (higher in each call of a process), entries: {execution[, value][, is_interrupted][, goes_back]}...
-- Returns each execution's ownership.
-- Invariant: only an attempt that owns its job writes, and a call that arrives late undoes no later one.
--#use hand_back
local SAVED = 'dq:v1:saved' -- in an execution's hash: the number of the latest call

local lease, answers, going_back = load_lease(args.lease), {}, {}
for i, entry in ipairs(args.entries) do
  local execution = entry.execution
  local id, execution_id = split(execution)
  local job, record = rq .. 'job:' .. id, rq .. 'execution:' .. execution
  local queue = lease and try('HGET', lease.held_key, execution)
  answers[i] = queue and ownership(lease, queue, execution, id, execution_id) or 'unknown'
  if answers[i] == 'owned' then
    if entry.value and args.number > (tonumber(try('HGET', record, SAVED) or 0) or 0) then
      save_checkpoint(queue, id, job, record, entry.value)
      try('HSET', record, SAVED, args.number)
    end
    if entry.is_interrupted then try('HSET', record, INTERRUPTED, 1) end
  end
  if queue and entry.goes_back then going_back[#going_back + 1] = execution end
end
if #going_back > 0 then
  hand_back(lease, going_back, 'interrupted', '')
  save_lease(lease)
end
return answers
