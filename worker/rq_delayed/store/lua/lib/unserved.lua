-- Queues that have jobs, and that nobody serves.
--   unserved   sorted set: queue -> since when timers have found it so
--#use scheduler_lock
local UNSERVED, MOST_UNSERVED_LISTED = dq .. 'unserved', 50

-- A timer holds the scheduler lock of each of its queues, also while their pools have no pods.
local function is_unserved(queue)
  local jobs = {rq .. 'queue:' .. queue, rq .. 'scheduled:' .. queue, dq .. 'suspects:' .. queue, dq .. 'verdicts:' .. queue,
    dq .. 'turns:' .. queue}
  if call('EXISTS', unpack(jobs)) == 0 or call('EXISTS', scheduler_lock(queue)) == 1 then return false end
  -- A stock worker that was killed stays in this set, but its record expires.
  local workers = try('SRANDMEMBER', rq .. 'workers:' .. queue, 100) or {}
  for i = #workers, 1, -1 do
    if workers[i]:sub(1, #rq) ~= rq then table.remove(workers, i) end -- it could be in another cluster slot
  end
  return #workers == 0 or call('EXISTS', unpack(workers)) == 0
end

local function as_set(list)
  local set = {}
  for _, each in ipairs(list) do set[each] = true end
  return set
end
