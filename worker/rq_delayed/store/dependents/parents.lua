-- What a deferred job's parents mean for it.
-- As under RQ, a parent that is gone counts as met. So one that fails, stops, or is canceled or deleted by us
-- leaves a mark on each of its dependents, which outlasts it: the field "dq:v1:blocked_by:<parent>".
local jobs = require('jobs.job')
local parents = { looks_left = 400 } -- at dependents, and at their parents

local CURSOR, MARK = 'dq:v1:parents_cursor', 'dq:v1:blocked_by:'
local ENDED_BADLY = { failed = true, stopped = true, canceled = true }
local MOST_SAMPLED = 20

local function allows_failure(job)
  job.allows_failure = job.allows_failure or call('HGET', job.hash, 'allow_dependency_failures') or ''
  return job.allows_failure == '1'
end

local function status_of(job, parent)
  parents.looks_left = parents.looks_left - 1
  return try('HGET', rq .. 'job:' .. parent, 'status') or jobs.get_own(job, MARK .. parent) and 'canceled' or 'gone'
end

local function is_met(job, status)
  return status == 'finished' or status == 'gone' or (status == 'failed' and allows_failure(job))
end

-- Reading all parents each time that one ends would cost their number squared, so a cursor stays at the first that
-- is unmet. But one that has ended may be enqueued again, so only a pass without such a halt counts.
-- Returns nil if the looks ran out.
function parents.are_others_met(job, ended_parent)
  local cursor, pass = (jobs.get_own(job, CURSOR) or ''):match('^%S* (%d+) (%a+)$')
  local function stay(at, how)
    if at ~= '0' or cursor then call('HSET', job.hash, CURSOR, (job.created_at or '') .. ' ' .. at .. ' ' .. how) end
  end
  local at, is_unbroken = cursor or '0', pass ~= 'halted' or cursor == '0'
  repeat
    local scanned = try('SSCAN', jobs.parents_key(job), at, 'COUNT', 10)
    for _, parent in ipairs(scanned and scanned[2] or NONE) do
      if parent ~= ended_parent and not is_met(job, status_of(job, parent)) then scanned = nil end
      if not scanned then break end
    end
    if not scanned then return stay(at, 'halted') or false end
    at = scanned[1]
    if at == '0' and is_unbroken then return not cursor or call('HDEL', job.hash, CURSOR) >= 0 end
    is_unbroken = is_unbroken or at == '0'
  until parents.looks_left <= 0
  return stay(at, is_unbroken and 'unbroken' or 'halted')
end

-- Takes note that a parent has ended. Returns whether that was well enough.
function parents.note_end(job, parent, ended_as)
  -- It may be deleted or repeating by now. A failed one may have been requeued and have finished.
  if not (is_met(job, ended_as) or status_of(job, parent) == 'finished') then
    call('HSET', job.hash, MARK .. parent, job.created_at or '')
    return false
  end
  call('HDEL', job.hash, MARK .. parent)
  return true
end

-- For a new job, whose parents may have ended badly before it was there to be marked.
function parents.note_earlier_end(job, parent)
  local status = status_of(job, parent)
  if ENDED_BADLY[status] and not is_met(job, status) then
    call('HSET', job.hash, MARK .. parent, job.created_at or '')
  end
end

function parents.note_earlier_ends(job)
  for _, parent in ipairs(job and try('SRANDMEMBER', jobs.parents_key(job), math.max(0, parents.looks_left)) or NONE) do
    parents.note_earlier_end(job, parent)
  end
end

-- Whether a deferred job will never be released: a parent is canceled, or none is left that could end.
-- Of many parents it sees a sample. The second result says that one is canceled.
function parents.is_stranded(job)
  local sample, has_hope = try('SRANDMEMBER', jobs.parents_key(job), MOST_SAMPLED + 1) or NONE, false
  for _, parent in ipairs(sample) do
    local status = status_of(job, parent)
    if status == 'canceled' then return true, true end
    has_hope = has_hope or not is_met(job, status)
  end
  return not has_hope and #sample <= MOST_SAMPLED and call('EXISTS', dq .. 'releasing') == 0
end

return parents
