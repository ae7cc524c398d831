-- Makes a job with many parents known to each of them, in bounded steps. RQ would watch them all, and start again
-- whenever one changed.
--   registering   hash: job -> a cursor in its set of parents, or 'through'
-- The job is stored first, as deferred and with all its parents, so one parent's end doesn't release it while
-- another is unfinished. One that is deleted before its turn here counts as gone, like one deleted before the call.
-- Its producer takes the steps. If that dies, a timer or a worker does.
local jobs, places = require('jobs.job'), require('jobs.places')
local parents, release = require('dependents.parents'), require('dependents.release')
local registration = {}

local REGISTERING, THROUGH = dq .. 'registering', 'through'
local ABSENT_PARENT_SECONDS = 30 * 86400

-- As under RQ, also a parent that doesn't exist, and may yet be enqueued. Most never are, so that set expires.
local function tell(parent, id)
  local hash = rq .. 'job:' .. parent
  local status, dependents = try('HGET', hash, 'status'), hash .. ':dependents'
  if places.has_ended({ status = status or '' }) then return release.keep(parent, id) end
  if try('SADD', dependents, id) and not status and call('SCARD', dependents) == 1 then
    call('EXPIRE', dependents, ABSENT_PARENT_SECONDS)
  end
end

-- Returns the cursor for the next step, or nil.
local function step(job, cursor)
  if cursor ~= THROUGH then
    local scanned = try('SSCAN', jobs.parents_key(job), cursor, 'COUNT', parents.looks_left) or { '0', NONE }
    for _, parent in ipairs(scanned[2]) do
      parents.note_earlier_end(job, parent)
      tell(parent, job.id)
    end
    return scanned[1] == '0' and THROUGH or scanned[1]
  end
  local are_met = parents.are_others_met(job)
  if are_met then release.let_go(job) end
  return are_met == nil and THROUGH or nil
end

-- With no `id`, it takes any job's. Returns whether more may be left.
function registration.go_on(id)
  id = id or try('HRANDFIELD', REGISTERING)
  local cursor = id and try('HGET', REGISTERING, id)
  if not cursor then return false end
  local job = jobs.read(id)
  cursor = job and job.status ~= 'canceled' and places.has(job, 'deferred') and step(job, cursor)
  if cursor then
    call('HSET', REGISTERING, id, cursor)
  else
    call('HDEL', REGISTERING, id)
  end
  return true
end

return registration
