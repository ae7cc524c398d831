-- Queues the jobs that waited for one that has ended. There may be any number, so it goes in bounded steps.
--   releasing               list: "<how the parent ended>:<its execution>", oldest first
--   dependents:<execution>  set: that parent's dependents that are yet to be looked at
--   unmet:<id>:<created>    set, a cache: the parents that a job with many of them may still wait for
-- The commit of a parent only renames its set. Any later turn or timer takes the next step.
--#use enqueue execution
local LOOKS_PER_STEP = 500 -- at dependents, and at their other parents
local FEW_PARENTS = 16
local UNMET_SECONDS = 3600

local looks_left = LOOKS_PER_STEP

-- Returns whether a job's parents have all ended well enough, or nil if this step's looks ran out first.
local function are_dependencies_met(id, created_at, allows_failure, ended_parent, ended_as)
  local function is_met(parent)
    looks_left = looks_left - 1
    local status = try('HGET', rq .. 'job:' .. parent, 'status')
    -- That parent may be deleted or repeating by now. A failed one may have been requeued and have finished.
    if parent == ended_parent and status ~= 'finished' then status = ended_as end
    return not status or status == 'finished' or (status == 'failed' and allows_failure)
  end

  if not is_met(ended_parent) then return false end
  local parents = rq .. 'job::' .. id .. ':dependencies' -- RQ's two colons
  local count = try('SCARD', parents)
  if not count then return false end
  if count <= FEW_PARENTS then
    for _, parent in ipairs(call('SMEMBERS', parents)) do
      if parent ~= ended_parent and not is_met(parent) then return false end
    end
    return true
  end

  -- Takes the parents that have ended out of a copy of the set, up to the first that has not.
  local function drain(copy)
    if call('TYPE', copy).ok ~= 'set' then call('COPY', parents, copy, 'REPLACE') end
    call('EXPIRE', copy, UNMET_SECONDS)
    call('SREM', copy, ended_parent)
    while true do
      local parent = call('SRANDMEMBER', copy)
      if not parent then return true end -- before the budget: Redis deletes an empty set, and we would copy it anew
      if looks_left <= 0 then return nil end
      if not is_met(parent) then return false end
      call('SREM', copy, parent)
    end
  end

  -- Reading them all each time that one ends would cost their number squared. But one that has ended may have
  -- been enqueued again since, so all are read once more at the end.
  local unmet = dq .. 'unmet:' .. id .. ':' .. (created_at or '')
  local recheck = unmet .. ':recheck'
  local are_met = call('EXISTS', recheck) == 1 or drain(unmet)
  if not are_met then return are_met end
  are_met = drain(recheck)
  if are_met == false then call('RENAME', recheck, unmet) end
  return are_met
end

-- As under RQ, a dependent that is not released stays in its parent's set, which expires with the parent.
local function keep_dependent(parent, id)
  local job = rq .. 'job:' .. parent
  local left = call('PTTL', job)
  if left ~= -2 and try('SADD', job .. ':dependents', id) and left > 0 then
    call('PEXPIRE', job .. ':dependents', left)
  end
end

-- Returns false if it must be looked at again.
local function release(id, parent, ended_as)
  looks_left = looks_left - 1
  local status, queue, allows_failure, created_at =
    unpack(try('HMGET', rq .. 'job:' .. id, 'status', 'origin', 'allow_dependency_failures', 'created_at') or {})
  if status and status ~= 'deferred' and status ~= 'canceled' then return true end -- another parent released it
  local is_ready = status == 'deferred' and queue
    and are_dependencies_met(id, created_at, allows_failure == '1', parent, ended_as)
  if is_ready == nil then return false end
  if is_ready then
    later('ZREM', rq .. 'deferred:' .. queue, id)
    if enqueue(queue, id) == 'blocked' then put_off(queue, id) end
  else
    keep_dependent(parent, id)
  end
  return true
end

-- Takes one step. Returns whether more is left.
local function release_dependents()
  while true do
    local entry = try('LINDEX', RELEASING, 0)
    if not entry then return false end
    local ended_as, execution = string.match(entry, '^(%a*):?(.*)$')
    local pending, parent = dq .. 'dependents:' .. execution, split(execution)
    while true do
      if looks_left <= 0 then return true end
      local id = try('SPOP', pending)
      if not id then break end
      if not release(id, parent, ended_as) then call('SADD', pending, id) end
    end
    call('LPOP', RELEASING)
  end
end
