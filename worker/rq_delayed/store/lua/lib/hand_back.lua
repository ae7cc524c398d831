-- Takes executions from a lease that won't record them. The causes:
--   unstarted    the process never ran them, but for those that it has marked as interrupted
--   interrupted  a drain ended them: at a checkpoint, as the grace period ran out, or by a death
--   crashed      the process died
--   overdue      the process was killed because a job in it outlasted its timeout and nothing in it answered
--   lapsed       the whole worker died, or stopped renewing the lease
--   stopped, killed   one job would not stop; the cause is its verdict
-- A death during a drain is no crash: the platform has most likely cut the grace period short.
-- A job with a verdict must fail, which needs its callbacks: it waits in verdicts:<queue> for a job process.
--#use enqueue lease execution ownership progress slots story
local IS_CRASH = {crashed = true, overdue = true, lapsed = true}
local IS_VERDICT = {stopped = true, killed = true}
local LAST_CRASH_SECONDS = 86400

local function outlasted_timeout(job, record)
  local timeout = tonumber(call('HGET', job, 'timeout')) or 180
  return timeout > 0 and (tonumber(try('HGET', record, 'created_at') or now) or now) + timeout < now
end

-- Only a job that was alone in what died can be blamed.
local function is_to_blame(lease, crashes)
  if lease.held > 1 or crashes < lease.max_crashes then return false end
  if not lease.had_company then return true end
  -- A worker with steady work never leaves a suspect alone. Another job can kill it only so often before
  -- that job is a suspect too, and waits its turn. Past that number, it was this one.
  return lease.solo and crashes >= lease.max_crashes + crashes_before_isolation(lease)
end

local function judge(lease, job, record, cause)
  if cause == 'unstarted' then return nil end
  if IS_VERDICT[cause] then return cause end
  if cause == 'overdue' and outlasted_timeout(job, record) then return 'timeout' end
  -- A job that makes checkpoints has agreed to be resumed.
  if lease.on_interrupt == 'fail' and not (call('HEXISTS', job, CHECKPOINT) == 1 and is_current(job)) then
    return 'interrupted'
  end
  if not IS_CRASH[cause] or lease.is_draining then return nil end
  if is_to_blame(lease, try('HINCRBY', job, CRASHES, 1) or 0) then return 'crashed' end
end

-- Returns what became of the job: dropped, failing, failed or queued.
local function hand_back_one(lease, queue, execution, cause, detail)
  local id, execution_id = split(execution)
  local job, record = rq .. 'job:' .. id, rq .. 'execution:' .. execution
  let_go(lease, execution)
  if free_slot(queue, execution) then wake(dq .. 'opening:' .. queue) end
  if ownership(lease, queue, execution, id, execution_id) ~= 'owned' then
    discard(queue, execution, id, execution_id)
    return 'dropped'
  end

  if cause == 'unstarted' and try('HEXISTS', record, INTERRUPTED) == 1 then cause = 'interrupted' end
  local had_verdict = try('HEXISTS', record, VERDICT) == 1
  local verdict = not had_verdict and judge(lease, job, record, cause)
  if IS_CRASH[cause] and lease.is_draining then cause = 'interrupted' end
  if had_verdict and (IS_CRASH[cause] or IS_VERDICT[cause]) then try('HINCRBY', record, TRIES, 1) end
  if had_verdict or verdict then
    local is_stored = had_verdict or try('HSET', record, VERDICT, verdict, DETAIL, detail)
    if is_stored and try('RPUSH', dq .. 'verdicts:' .. queue, execution) then return 'failing' end
    mark_failed(queue, id)
  else
    call('HSET', job, 'status', 'queued', 'started_at', '', 'worker_name', '')
    call('PERSIST', job)
    if cause == 'interrupted' then count_hand_back(queue, id, job, record) end
    if cause ~= 'unstarted' then
      note_attempt(lease, job, {outcome = IS_CRASH[cause] and 'crashed' or 'handed back',
        started = try('HGET', record, 'created_at') or nil, error = IS_CRASH[cause] and detail:sub(1, 200) or nil})
    end
    -- A producer's save() may have written older times.
    if cause == 'interrupted' or call('HEXISTS', job, STAMP) == 1 then stamp(job) end
    if not try('LPUSH', rq .. 'queue:' .. queue, id) then put_off(queue, id) end
    count(dq .. 'stats:' .. queue, IS_CRASH[cause] and 'recovered' or 'handedBack', 1)
    if IS_CRASH[cause] then
      local place = lease.pod ~= '' and 'Pod ' .. lease.pod or 'Worker ' .. lease.name
      try('SET', dq .. 'last-crash:' .. queue, place .. ': ' .. detail:sub(1, 800), 'EX', LAST_CRASH_SECONDS)
    end
  end
  discard(queue, execution, id, execution_id)
  return (had_verdict or verdict) and 'failed' or 'queued'
end

-- Returns how many jobs went back, and {id, queue, what became of it} for each that was held.
-- They reach the front of their queues in the order of their claims.
local function hand_back(lease, executions, cause, detail)
  local claim_order = {}
  for _, execution in ipairs(executions) do claim_order[execution] = select(2, split(execution)) end
  table.sort(executions, function(a, b) return claim_order[a] > claim_order[b] end)
  local returned, fates = 0, {}
  for _, execution in ipairs(executions) do
    local queue = call('HGET', lease.held_key, execution)
    if queue then
      local fate = hand_back_one(lease, queue, execution, cause, detail)
      if fate ~= 'dropped' then returned = returned + 1 end
      fates[#fates + 1] = {(split(execution)), queue, fate}
    end
  end
  -- However many jobs a process takes down with it, one of them has failed.
  if lease.version and returned > 0 and IS_CRASH[cause] and not lease.is_draining then
    --#use version
    count_failure(lease, 'A job process died: ' .. detail:sub(1, 800))
  end
  flush()
  return returned, fates
end
