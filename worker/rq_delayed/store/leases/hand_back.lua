-- Takes executions from a lease that won't record them, in bounded steps. The causes:
--   unstarted    the process never ran them, but for those that it has marked as interrupted
--   interrupted  a drain ended them: at a checkpoint, as the grace period ran out, or by a death
--   crashed      the process died
--   overdue      the process was killed because a job in it outlasted its timeout and nothing in it answered
--   lapsed       the whole worker died, or stopped renewing the lease
--   stopped, killed   one job would not stop, and is terminated for this cause
-- A death during a drain is no crash: the platform has most likely cut the grace period short.
local moves, progress = require('jobs.moves'), require('checkpoints.progress')
local executions, terminations = require('leases.executions'), require('leases.terminations')
local hand_back = {}

local IS_CRASH = { crashed = true, overdue = true, lapsed = true }
local TERMINATES = { stopped = true, killed = true }
local LAST_CRASH_SECONDS = 86400
local MOST_ORDERED = 1000 -- of a lease's jobs. Any more go back in the order of their claims only within a step
local jobs_left = 60

function hand_back.is_spent() return jobs_left <= 0 or require('jobs.lists').is_spent() end

local function has_outlasted_timeout(job)
  local timeout = tonumber(job.timeout or '') or 180
  return timeout > 0 and (tonumber(try('HGET', executions.key(job), 'created_at') or now) or now) + timeout < now
end

-- Why the job must fail, if it may not run again.
local function termination_of(lease, job, cause)
  if cause == 'unstarted' then return nil end
  if TERMINATES[cause] then return cause end
  if cause == 'overdue' and has_outlasted_timeout(job) then return 'timeout' end
  -- A job that makes checkpoints has agreed to be resumed.
  if lease.on_interrupt == 'fail' and not progress.has_checkpoint(job) then return 'interrupted' end
  if IS_CRASH[cause] and not lease.is_draining and require('leases.crashes').count(lease, job) then return 'crashed' end
end

local function queue_again(lease, job, cause, detail)
  local is_crash = IS_CRASH[cause]
  moves.return_to_front(job)
  progress.on_hand_back(job, cause == 'interrupted')
  if cause ~= 'unstarted' then
    local started, error = try('HGET', executions.key(job), 'created_at') or nil, is_crash and detail:sub(1, 200) or nil
    require('jobs.history').add(
      lease,
      job,
      { outcome = is_crash and 'crashed' or 'handed back', started = started, error = error }
    )
  end
  count(dq .. 'stats:' .. job.queue, is_crash and 'recovered' or 'handedBack', 1)
  if is_crash then
    local where = lease.pod ~= '' and 'Pod ' .. lease.pod or 'Worker ' .. lease.name
    try('SET', dq .. 'last-crash:' .. job.queue, where .. ': ' .. detail:sub(1, 800), 'EX', LAST_CRASH_SECONDS)
  end
end

-- Returns what became of a job that the lease owns: failing, failed or queued.
local function hand_back_owned(lease, job, cause, detail)
  local record = executions.key(job)
  if cause == 'unstarted' and progress.was_interrupted(job) then cause = 'interrupted' end
  local is_terminated = try('HEXISTS', record, terminations.KIND) == 1
  local termination = not is_terminated and termination_of(lease, job, cause)
  if IS_CRASH[cause] and lease.is_draining then cause = 'interrupted' end
  if not (is_terminated or termination) then
    queue_again(lease, job, cause, detail)
    return 'queued'
  end
  if is_terminated and (IS_CRASH[cause] or TERMINATES[cause]) then try('HINCRBY', record, terminations.TRIES, 1) end
  local is_stored = is_terminated or try('HSET', record, terminations.KIND, termination, terminations.DETAIL, detail)
  if is_stored and try('RPUSH', dq .. 'verdicts:' .. job.queue, job.execution) then return 'failing' end
  moves.give_up(job)
  return 'failed'
end

-- Hands back the given executions, or the latest of them that fit into this step. They reach the front of their
-- queues in the order of their claims. Returns a `HandBack` of lease.py.
function hand_back.some(lease, given, cause, detail)
  local in_order, report = {}, { count = 0, fates = {} }
  for i, execution in ipairs(given) do
    in_order[i] = select(2, executions.split(execution)) .. ' ' .. execution
  end
  table.sort(in_order)
  for i = #in_order, 1, -1 do
    report.has_more = hand_back.is_spent()
    if report.has_more then break end
    local execution = in_order[i]:match(' (.*)$')
    local answer, job = executions.ownership(lease, call('HGET', lease.executions_key, execution), execution)
    if answer ~= 'unknown' then
      executions.release(lease, job)
      require('flow.slots').free_and_announce(job.queue, execution)
      local fate = answer == 'owned' and hand_back_owned(lease, job, cause, detail) or 'dropped'
      if fate ~= 'failing' then executions.close(job) end
      report.count, jobs_left = report.count + (fate == 'dropped' and 0 or 1), jobs_left - 1
      table.insert(report.fates, 1, named({ id = job.id, queue = job.queue, fate = fate }))
    end
  end
  flush()
  return report
end

-- A step in handing back all that a lease holds.
function hand_back.all(lease, cause, detail)
  local is_first_step = (try('HLEN', lease.executions_key) or 0) >= lease.held
  local report = hand_back.some(lease, try('HRANDFIELD', lease.executions_key, MOST_ORDERED) or NONE, cause, detail)
  if is_first_step and IS_CRASH[cause] and (report.fates[1] or not report.has_more) then
    require('health.recent').note_death(lease, cause, detail, report.fates)
  end
  -- However many jobs a process takes down with it, one of them has failed.
  if is_first_step and lease.version and report.count > 0 and IS_CRASH[cause] and not lease.is_draining then
    require('versions.record').count_failure(lease, 'A job process died: ' .. detail:sub(1, 800))
  end
  return report
end

-- Hands back what the process doesn't know that it holds. Returns whether more is left.
function hand_back.all_but(lease, known)
  flush()
  local is_known, strays = {}, {}
  for _, execution in ipairs(known) do
    is_known[execution] = true
  end
  for _, execution in ipairs(call('HRANDFIELD', lease.executions_key, #known + MOST_ORDERED)) do
    if not is_known[execution] then strays[#strays + 1] = execution end
  end
  return hand_back.some(lease, strays, 'unstarted', '').has_more
end

-- A step in closing a lease. From the first, it can neither claim nor be renewed.
-- `circumstances`: had_company (other jobs died with its own), worker_stays (and will take the suspects),
-- is_draining (which the lease may also have been told before).
function hand_back.close(id, cause, detail, circumstances)
  local lease = require('leases.lease').load(id)
  local report = { count = 0 }
  if lease then
    lease.had_company = circumstances.had_company
    lease.is_draining = circumstances.is_draining or call('HEXISTS', lease.key, 'draining') == 1
    if lease.is_draining and cause == 'lapsed' then detail = 'its worker was killed or lost while it drained' end
    call('HSET', lease.key, 'closing', 1)
    report = hand_back.all(lease, cause, detail)
    if not (report.has_more or circumstances.worker_stays) then
      local returned, has_more = require('leases.suspects').return_to_lists(lease.queues)
      report.count, report.has_more = report.count + returned, has_more
    end
    if report.has_more then return report end
    call('UNLINK', lease.key, dq .. 'stops:' .. id)
    require('leases.workers').unregister(lease)
    require('leases.watch').pass_on(lease)
  end
  try('ZREM', dq .. 'leases', id)
  return report
end

return hand_back
