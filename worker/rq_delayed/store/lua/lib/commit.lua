-- Records how an attempt ended, in RQ's format. outcomes.py describes an outcome, and has checked its values.
-- Invariant: an outcome is recorded whole or not at all.
--#use enqueue execution ownership dependents
local FOREVER = -1
local SUCCEEDED = {finished = true, repeated = true}
local RUNS_AGAIN = {repeated = true, retried = true}

local function staged(part, execution)
  return dq .. 'staged:' .. part .. ':' .. execution
end

local function registry_of(queue, outcome)
  if not outcome.keep or outcome.keep == 0 then return nil end
  return rq .. (SUCCEEDED[outcome.kind] and 'finished:' or 'failed:') .. queue
end

-- Returns a key that the outcome needs and can't have.
local function find_bad_key(queue, id, outcome, has_dependents)
  local registry, results = registry_of(queue, outcome), rq .. 'results:' .. id
  if registry and not holds(registry, 'zset') then return registry end
  if outcome.result and not holds(results, 'stream') then return results end
  if has_dependents and not holds(RELEASING, 'list') then return RELEASING end
  if RUNS_AGAIN[outcome.kind] and not outcome.commands then
    local next_place = rq .. (outcome.delay and 'scheduled:' or 'queue:') .. queue
    if not holds(next_place, outcome.delay and 'zset' or 'list') then return next_place end
  end
end

local function write_result(lease, id, execution_id, outcome)
  local results = rq .. 'results:' .. id
  if outcome.result then
    try('XADD', results, 'MAXLEN', '~', '10', '*', 'worker_name', lease.name, 'execution_id', execution_id,
      unpack(outcome.result))
  end
  if outcome.keep_result == FOREVER then
    call('PERSIST', results)
  elseif outcome.keep_result then
    call('EXPIRE', results, outcome.keep_result)
  end
end

local function run_again(queue, id, outcome)
  local key = rq .. 'job:' .. id
  if outcome.delay then
    call('HSET', key, 'status', 'scheduled')
    call('ZADD', rq .. 'scheduled:' .. queue, exact(now + outcome.delay), id)
    if outcome.delay < 1 then wake(dq .. 'timer-bell:' .. queue) end
  else
    start_ttl(key, call('HGET', key, 'ttl'))
    push(queue, id, outcome.at_front)
  end
end

local function expire_job(id, seconds, job)
  local key, parents = rq .. 'job:' .. id, rq .. 'job::' .. id .. ':dependencies'
  if seconds == 0 then
    call('UNLINK', key, key .. ':dependents', parents, rq .. 'results:' .. id)
    if job.group and job.group ~= '' then try('SREM', rq .. 'group:' .. job.group, id) end
  elseif seconds and seconds ~= FOREVER then
    call('EXPIRE', key, seconds)
    if job.has_parents then call('EXPIRE', parents, seconds) end
  end
end

local function write_outcome(lease, queue, id, execution_id, outcome, job)
  local succeeded = SUCCEEDED[outcome.kind]
  if outcome.keep ~= 0 or RUNS_AGAIN[outcome.kind] then
    call('HSET', rq .. 'job:' .. id, 'status', outcome.kind, ATTEMPT, '', unpack(outcome.fields))
    write_result(lease, id, execution_id, outcome)
  end
  local registry = registry_of(queue, outcome)
  if registry then
    local never = succeeded and '+inf' or -1 -- as RQ scores each
    later('ZADD', registry, outcome.keep == FOREVER and never or clock[1] + outcome.keep, id)
  end
  if RUNS_AGAIN[outcome.kind] then run_again(queue, id, outcome) else expire_job(id, outcome.keep, job) end
  count(lease.worker_key, succeeded and 'successful_job_count' or 'failed_job_count', 1)
  count(lease.worker_key, 'total_working_time', outcome.seconds)
end

-- Large values reached Redis beforehand, in copies of the job's keys: see large_values.py.
local function is_staged(execution, outcome)
  for _, part in ipairs(outcome.staged or {}) do
    if call('EXISTS', staged(part, execution)) == 0 then return false end
  end
  return true
end

local function take_staged(execution, id, outcome)
  for _, part in ipairs(outcome.staged or {}) do
    call('RENAME', staged(part, execution), rq .. part .. ':' .. id)
    call('PERSIST', rq .. part .. ':' .. id)
  end
end

-- Returns recorded; or with nothing written unstaged, or rejected and the key at fault.
local function record(lease, queue, execution, id, execution_id, outcome, job)
  local ended_as = SUCCEEDED[outcome.kind] and 'finished' or outcome.kind == 'failed' and 'failed'
  local dependents = rq .. 'job:' .. id .. ':dependents'
  local has_dependents = ended_as and holds(dependents, 'set') and types[dependents] == 'set'
  local bad_key = find_bad_key(queue, id, outcome, has_dependents)
  if bad_key and not outcome.is_last_resort then return 'rejected', bad_key end
  if not is_staged(execution, outcome) then return 'unstaged' end

  take_staged(execution, id, outcome)
  if has_dependents and holds(RELEASING, 'list') then begin_release(execution, ended_as) end
  types[dependents] = nil
  if job.has_crashed then call('HDEL', rq .. 'job:' .. id, CRASHES) end
  if outcome.commands then
    call('HDEL', rq .. 'job:' .. id, ATTEMPT)
    for _, command in ipairs(outcome.commands) do try(unpack(command)) end
  else
    write_outcome(lease, queue, id, execution_id, outcome, job)
  end
  if outcome.kind == 'stopped' and (outcome.keep or 0) > 0 then call('EXPIRE', dependents, outcome.keep) end
  erase_execution(queue, execution, id, execution_id)
  if job.limit then leave_limiter(id, job.limit) end
  return 'recorded'
end

-- Commits a request's outcome. One without an outcome only asks for the ownership.
-- Returns an `Answer` of commits.py, and for `rejected` the key at fault.
local function commit(lease, request)
  local execution, outcome = request.execution, request.kind and request
  local queue = call('HGET', lease.held_key, execution)
  local answer, detail = 'unknown', nil
  if queue then
    local id, execution_id = split(execution)
    local job
    answer, job = ownership(lease, queue, execution, id, execution_id)
    if answer ~= 'disowned' and not outcome then return answer end
    if answer == 'owned' then
      answer, detail = record(lease, queue, execution, id, execution_id, outcome, job)
    else
      discard(queue, execution, id, execution_id)
    end
    if answer == 'recorded' or answer == 'superseded' then
      count(dq .. 'stats:' .. queue, SUCCEEDED[outcome.kind] and 'finished' or 'failed', 1)
      count(dq .. 'stats:' .. queue, 'runSeconds', outcome.seconds)
    end
    if answer ~= 'rejected' and answer ~= 'unstaged' then let_go(lease, execution) end
  end
  if request.staged then call('UNLINK', staged('job', execution), staged('results', execution)) end
  return answer, detail
end
