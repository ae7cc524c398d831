-- Why executions are handed back:
--   unstarted    the process never ran them
--   interrupted  the grace period ran out
--   crashed      the process died
--   overdue      the process was killed because a job in it outlasted its timeout and nothing in it answered
--   lapsed       the lease was not renewed
--   timeout, stopped, killed   one job would not stop; the cause is its verdict
-- A job with a verdict must fail, which needs its callbacks: it waits in verdicts:<queue> for a job process.
local IS_CRASH = {crashed = true, overdue = true, lapsed = true}
local IS_VERDICT = {timeout = true, stopped = true, killed = true}

local function outlasted_timeout(job, record)
  local timeout = tonumber(call('HGET', job, 'timeout')) or 180
  return timeout > 0 and (tonumber(call('HGET', record, 'created_at')) or now) + timeout < now
end

local function judge(lease, job, record, cause)
  if cause == 'unstarted' then return nil end
  if IS_VERDICT[cause] then return cause end
  if cause == 'overdue' and outlasted_timeout(job, record) then return 'timeout' end
  if lease.on_interrupt == 'fail' then return 'interrupted' end
  -- Only a job that was alone in its process can be blamed.
  if IS_CRASH[cause] and call('HINCRBY', job, CRASHES, 1) >= lease.max_crashes and lease.held == 1 then
    return 'crashed'
  end
end

local function hand_back_one(lease, queue, execution, cause, detail)
  local id, execution_id = split(execution)
  local job, record = rq .. 'job:' .. id, rq .. 'execution:' .. execution
  let_go(lease, execution)
  if not is_wanted(queue, execution, id) then
    discard(queue, execution, id, execution_id)
    return 0
  end
  if call('HEXISTS', record, VERDICT) == 1 then
    if IS_CRASH[cause] or IS_VERDICT[cause] then call('HINCRBY', record, TRIES, 1) end
    call('RPUSH', dq .. 'verdicts:' .. queue, execution)
    return 1
  end
  local verdict = judge(lease, job, record, cause)
  if verdict then
    call('HSET', record, VERDICT, verdict, DETAIL, detail)
    call('RPUSH', dq .. 'verdicts:' .. queue, execution)
  else
    erase_execution(queue, execution, id, execution_id)
    call('HSET', job, 'status', 'queued', 'started_at', '', 'worker_name', '')
    call('PERSIST', job)
    call('LPUSH', rq .. 'queue:' .. queue, id)
    count(dq .. 'stats:' .. queue, IS_CRASH[cause] and 'recovered' or 'handedBack', 1)
  end
  return 1
end

-- Returns how many jobs went back. They reach the front of their queues in the order of their claims.
local function hand_back(lease, executions, cause, detail)
  local claim_order = {}
  for _, execution in ipairs(executions) do claim_order[execution] = select(2, split(execution)) end
  table.sort(executions, function(a, b) return claim_order[a] > claim_order[b] end)
  local returned = 0
  for _, execution in ipairs(executions) do
    local queue = call('HGET', lease.held_key, execution)
    if queue then returned = returned + hand_back_one(lease, queue, execution, cause, detail) end
  end
  flush()
  return returned
end
