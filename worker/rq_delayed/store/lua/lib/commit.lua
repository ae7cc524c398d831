-- Records how an attempt ended, in RQ's format. outcomes.py describes an outcome, and has checked its values.
-- Invariant: an outcome is recorded whole or not at all.
--#use execution ownership
local FOREVER, NONE = -1, {}
local DRAFT = dq .. 'draft-result' -- never outlasts a script
local SUCCEEDED = {finished = true, repeated = true}
local RUNS_AGAIN = {repeated = true, retried = true, snoozed = true}

local committed = {} -- execution -> queue, for those that the lease has let go of

-- Returns a key that the outcome needs and can't have.
local function find_bad_key(queue, outcome, registry, has_dependents)
  if registry and not holds(registry, 'zset') then return registry end
  if has_dependents and not holds(RELEASING, 'list') then return RELEASING end
  if outcome.commands then
    local types_added_to = {XADD = 'stream', ZADD = 'zset', LPUSH = 'list', RPUSH = 'list'}
    for _, command in ipairs(outcome.commands) do
      local wanted = types_added_to[command[1]]
      if wanted and not holds(command[2], wanted) then return command[2] end
    end
  elseif RUNS_AGAIN[outcome.kind] then
    local next_place = rq .. (outcome.delay and 'scheduled:' or 'queue:') .. queue
    if not holds(next_place, outcome.delay and 'zset' or 'list') then return next_place end
  end
end

local function append_result(stream, lease, execution_id, kind, started, ended, ...)
  return try('XADD', stream, 'MAXLEN', '~', '10', '*', 'type', kind, 'worker_name', lease.name,
    'execution_id', execution_id, 'execution_started_at', started, 'execution_ended_at', ended, ...)
end

-- Returns nil if the key is of the wrong type. XADD sets 4 kB aside in a new stream, for entries that most jobs never get.
-- A copy takes only what it holds, so a result is written elsewhere, and copied if it is the job's first.
local function add_result(results, ...)
  local is_copied = append_result(DRAFT, ...) and call('COPY', DRAFT, results) == 1
  call('DEL', DRAFT)
  return is_copied or append_result(results, ...)
end

-- The job's hash tells of its latest attempt only, and its results of earlier ones too.
local function note_place(lease, entry)
  if lease.pod ~= '' then entry[#entry + 1], entry[#entry + 2] = POD, lease.pod end
  if lease.version then entry[#entry + 1], entry[#entry + 2] = VERSION, lease.version end
end

local function run_again(queue, id, job, outcome)
  --#use enqueue
  if outcome.delay then
    call('HSET', job, 'status', 'scheduled')
    call('ZADD', rq .. 'scheduled:' .. queue, exact(now + outcome.delay), id)
    if outcome.hold then
      --#use snooze
      hold_for_snooze(queue, id, outcome.hold, outcome.delay)
      if not outcome.is_limited then call('HSET', job, PUT_BACK_UNTIL, exact(now + outcome.delay)) end -- keeps its turn
    end
    if outcome.delay < 1 then wake(dq .. 'timer-bell:' .. queue) end
  else
    start_ttl(job, call('HGET', job, 'ttl'))
    push(queue, id, outcome.at_front)
  end
end

local function write_outcome(queue, id, job, results, registry, outcome)
  local runs_again, keep = RUNS_AGAIN[outcome.kind], outcome.keep
  local parents = outcome.has_parents and rq .. 'job::' .. id .. ':dependencies'
  if keep == 0 and not runs_again then
    call('UNLINK', job, job .. ':dependents', results, parents or job)
    return outcome.group and try('SREM', rq .. 'group:' .. outcome.group, id)
  end

  local ended_at = (keep or runs_again) and outcome.ended_at or '' -- RQ saves no more of an unlisted job
  call('HSET', job, 'status', outcome.kind, 'ended_at', ended_at, ATTEMPT, '')
  if outcome.fields then call('HSET', job, unpack(outcome.fields)) end
  if outcome.func then call('HSET', job, 'dq:v1:func', outcome.func) end
  if outcome.keep_result == FOREVER then
    call('PERSIST', results)
  elseif outcome.keep_result then
    call('EXPIRE', results, outcome.keep_result)
  end
  if registry then
    local never = SUCCEEDED[outcome.kind] and '+inf' or -1 -- as RQ scores each
    later('ZADD', registry, keep == FOREVER and never or second + keep, id)
  end
  if runs_again then
    run_again(queue, id, job, outcome)
  elseif keep and keep ~= FOREVER then
    call('EXPIRE', job, keep)
    if parents then call('EXPIRE', parents, keep) end
    if outcome.kind == 'stopped' then call('EXPIRE', job .. ':dependents', keep) end
  end
end

-- Large values reached Redis beforehand, in copies of the job's keys: see large_values.py.
local function staged(part, execution)
  return dq .. 'staged:' .. part .. ':' .. execution
end

-- Returns recorded; or with nothing written unstaged, or rejected and the key at fault.
local function record(lease, queue, execution, id, execution_id, outcome)
  local job, results, succeeded = rq .. 'job:' .. id, rq .. 'results:' .. id, SUCCEEDED[outcome.kind]
  local registry = (outcome.keep or 0) ~= 0 and rq .. (succeeded and 'finished:' or 'failed:') .. queue
  local has_dependents = (succeeded or outcome.kind == 'failed') and (try('SCARD', job .. ':dependents') or 0) > 0
  for _, part in ipairs(outcome.staged or NONE) do
    if call('EXISTS', staged(part, execution)) == 0 then return 'unstaged' end
  end
  local bad_key = find_bad_key(queue, outcome, registry, has_dependents)
  if bad_key and not outcome.is_last_resort then return 'rejected', bad_key end
  -- The first write is its own check.
  if outcome.result and not outcome.has_verdict then note_place(lease, outcome.result) end
  local is_refused = outcome.result and not add_result(results, lease, execution_id, unpack(outcome.result))
  if is_refused and not outcome.is_last_resort then return 'rejected', results end

  for _, part in ipairs(outcome.staged or NONE) do
    call('RENAME', staged(part, execution), rq .. part .. ':' .. id)
    call('PERSIST', rq .. part .. ':' .. id)
  end
  if outcome.was_lacked then
    --#use lacked
    if outcome.lacks_code and outcome.kind == 'retried' then -- its retries don't wait again
      note_tried(id, read_lacked(job) or {})
    else
      local has_imported = not (outcome.lacks_code or outcome.has_verdict or outcome.is_last_resort)
      forget_lack(id, has_imported and (lease.version or ''))
    end
  end
  if has_dependents and holds(RELEASING, 'list') then -- dependents.lua takes it from here
    call('RENAME', job .. ':dependents', dq .. 'dependents:' .. execution)
    call('PERSIST', dq .. 'dependents:' .. execution)
    call('RPUSH', RELEASING, (succeeded and 'finished:' or 'failed:') .. execution)
  end
  if outcome.has_crashed then call('HDEL', job, CRASHES) end
  if outcome.commands then
    call('HDEL', job, ATTEMPT)
    for _, command in ipairs(outcome.commands) do
      -- The turn has checked the rights. As in RQ's transaction, a mistake in one command stops no other.
      local reply = call_safely(unpack(command))
      if type(reply) == 'table' and reply.err then
        note_bad_key(reply.err:find('WRONGTYPE') and command[2] or {command[1], reply.err})
      end
    end
  else
    write_outcome(queue, id, job, results, registry, outcome)
    if outcome.failure and registry then
      --#use failures
      index_failure(queue, id, outcome.failure, outcome.ended_at, now, not outcome.has_verdict and lease.version
        or call('HGET', job, VERSION))
    elseif outcome.attempt then
      --#use story
      note_attempt(lease, job, outcome.attempt)
    end
    if outcome.kind ~= 'snoozed' then
      count(lease.worker_key, succeeded and 'successful_job_count' or 'failed_job_count', 1)
    end
    count(lease.worker_key, 'total_working_time', outcome.microseconds / 1e6)
  end
  if outcome.has_progress then
    --#use progress
    settle_progress(queue, id, job, outcome)
  end
  if outcome.has_verdict and call('HEXISTS', job, RAN_BY) == 1 then -- RQ's code may have saved this worker's name
    call('HSET', job, RAN_BY, call('HGET', job, 'worker_name') or '')
  end
  local end_execution = outcome.is_limited and discard or erase_execution -- which frees the limiter's slot too
  end_execution(queue, execution, id, execution_id)
  return 'recorded'
end

-- For a job that this worker can't import. Returns as `record` does.
local function record_lack(lease, queue, execution, id, execution_id, outcome)
  --#use put_back
  if not holds(rq .. 'scheduled:' .. queue, 'zset') then return 'rejected', rq .. 'scheduled:' .. queue end
  put_back(lease, queue, id, outcome)
  erase_execution(queue, execution, id, execution_id)
  return 'recorded'
end

-- Commits a request's outcome. One without an outcome only asks for the ownership.
-- `queue` is the one under which the lease holds the execution, if it does.
-- Returns an `Answer` of commits.py, and for `rejected` the key at fault.
local function commit(lease, request, queue)
  local execution, outcome = request.execution, request.kind and request
  local answer, detail = 'unknown', nil
  if queue then
    local id, execution_id = split(execution)
    answer = ownership(lease, queue, execution, id, execution_id)
    if answer ~= 'disowned' and not outcome then return answer end
    if answer == 'owned' then
      answer, detail = (outcome.kind == 'put_back' and record_lack or record)(lease, queue, execution, id, execution_id, outcome)
    else
      discard(queue, execution, id, execution_id)
    end
    if (answer == 'recorded' or answer == 'superseded') and outcome.kind ~= 'put_back' then
      local stats, is_snoozed = dq .. 'stats:' .. queue, outcome.kind == 'snoozed'
      count(stats, SUCCEEDED[outcome.kind] and 'finished' or is_snoozed and 'snoozed' or 'failed', 1)
      count(stats, 'runSeconds', outcome.microseconds / 1e6)
    end
    if answer ~= 'rejected' and answer ~= 'unstaged' then
      let_go(lease, execution)
      committed[execution] = queue
    end
  end
  if request.staged then call('UNLINK', staged('job', execution), staged('results', execution)) end
  return answer, detail
end
