-- Takes jobs off their queues and marks them as started, under a lease.
--#use timestamp lease execution ownership
-- RQ fails a started job whose score has passed, in whoever counts the registry. The lease is what
-- watches our jobs, so their score is a year ahead.
local STARTED_SCORE = tostring(second + 365 * 86400)
local POPS_PER_CALL = 500 -- bounds the time spent on ids whose jobs are gone
-- Lua copies and hashes every byte that passes through it. A job process reads larger fields by itself.
local INLINE_BYTES, INLINE_BYTES_PER_CALL = 32 * 1024, 4 * 1024 * 1024
-- On trial a job waits at least this long for its code, in which the last good version can be started.
local TRIAL_WAIT_SECONDS = 300

local bytes_left = INLINE_BYTES_PER_CALL

-- Returns a job's hash as a flat list, and another such list with the size of each field left out of it.
local function read_job(job)
  local size = try('HSTRLEN', job, 'data')
  if not size then return {}, {} end
  if bytes_left > 0 and size + call('HSTRLEN', job, 'meta') <= INLINE_BYTES then return call('HGETALL', job), {} end
  local fields, left_out = {}, {}
  for _, name in ipairs(call('HKEYS', job)) do
    size = call('HSTRLEN', job, name)
    local list = size > INLINE_BYTES / 2 and left_out or fields
    list[#list + 1] = name
    list[#list + 1] = list == left_out and size or call('HGET', job, name)
  end
  return fields, left_out
end

-- Returns the few values that the claim itself needs.
local function look_through(fields)
  local status, created_at, crashes, limit, has_progress, ran_by, was_lacked, key, debounce, was_sorted
  for i = 2, #fields, 2 do
    local name, value = fields[i - 1], fields[i]
    bytes_left = bytes_left - #value
    if value == '' then -- as most are
    elseif name == 'status' then status = value
    elseif name == 'created_at' then created_at = value
    elseif name == CRASHES then crashes = tonumber(value)
    elseif name == RAN_BY then ran_by = value
    elseif name == LACKED then was_lacked = true
    elseif name == STAMP then has_progress = true
    elseif name == 'dq:v1:key' then key = value
    elseif name == 'dq:v1:debounce' then debounce = value
    elseif name == 'dq:v1:place' then was_sorted = true
    elseif name == 'rate_limit_key' then limit = value end
  end
  return status, created_at, crashes, limit, has_progress, ran_by, was_lacked, key, debounce, was_sorted
end

-- With Redis at its maxmemory, only a job that keeps no result may start: that frees memory.
local function frees_memory(id)
  if not id then return true end
  local status, result_ttl = unpack(try('HMGET', rq .. 'job:' .. id, 'status', 'result_ttl') or {})
  return not status or (tonumber(result_ttl or '') or args.default_result_ttl) == 0
end

-- Claims up to `want` jobs from `queues`, in order, or one from each in turn if the turn `rotates`.
-- `lists_aside` says that jobs may wait elsewhere too.
-- `room`, given on trial, caps the jobs that it starts. Recording a verdict starts none.
-- `gates`, by queue, are for those that have a flow: see gate.lua.
-- Returns a table of:
--   claims    {execution, queue, the job's hash, the fields left out[, the execution's hash if it has a verdict]}
--   ran_out   whether the queues have no more to give
--   suspects  whether jobs wait for a process of their own
--   stalled   the queues that hold jobs which can't be claimed now
--   missing   the ids that led to no job
local function claim(lease, queues, want, lists_aside, gates, room)
  local claims, stalled, missing = {}, {}, {}
  local pops, suspects, started, has_more = POPS_PER_CALL, false, exact(now), false
  local patience = math.max(lease.wait_for_code or 0, room and TRIAL_WAIT_SECONDS or 0)
  local patient_until = patience > 0 and exact(now + patience)

  local function hold(queue, execution, ...)
    later('HSET', lease.held_key, execution, queue)
    later('SADD', lease.executions_key, execution)
    claims[#claims + 1] = {execution, queue, ...}
  end

  local function adopt(queue, execution)
    local id, execution_id = split(execution)
    if not id then return end
    if ownership(lease, queue, execution, id, execution_id) ~= 'owned' then
      return discard(queue, execution, id, execution_id)
    end
    local fields, left_out = read_job(rq .. 'job:' .. id)
    hold(queue, execution, fields, left_out, try('HGETALL', rq .. 'execution:' .. execution) or {})
  end

  -- Returns the execution, if it starts one. With `unless_keyed`, it returns false for a job that must be sorted.
  local function start(queue, id, unless_keyed)
    local job = rq .. 'job:' .. id
    local fields, left_out = read_job(job)
    if #fields == 0 then
      missing[#missing + 1] = id
      count(dq .. 'stats:' .. queue, 'missing', 1)
      return
    end
    local status, created_at, crashes, limit, has_progress, ran_by, was_lacked, key, debounce, was_sorted =
      look_through(fields)
    if status == 'canceled' then return end
    if was_sorted then call('HDEL', job, 'dq:v1:place') end -- no lane's entry counts from here on: see lanes.lua
    if key and unless_keyed then
      --#use job_key
      if if_current(key, created_at) and mark_keyed(queue) then return false end
    end
    local is_suspect = crashes and crashes >= crashes_before_isolation(lease)
    if is_suspect and not lease.takes_suspects and try('RPUSH', dq .. 'suspects:' .. queue, id) then
      suspects = true
      return
    end
    local execution_id = string.format('%s%012x%04x', lease.id, lease.turn, #claims)
    local execution = id .. ':' .. execution_id
    if debounce then
      --#use debounce_run
      if not begin_debounced_run(lease, queue, id, debounce, created_at, execution, limit) then return end
    end
    if has_progress then
      --#use progress
      if not resume_progress(queue, id, job) then fields, left_out = read_job(job) end
    end
    local wait_until = patient_until
    if was_lacked then
      --#use lacked
      wait_until = end_of_wait(job, patience, wait_until)
    end
    local expires_in = wait_until and call('PTTL', job) / 1000
    if expires_in and expires_in > 0 then wait_until = exact(math.min(wait_until, now + expires_in)) end -- by its ttl
    if wait_until then fields[#fields + 1], fields[#fields + 2] = 'dq:v1:wait_until', wait_until end -- never stored
    local record = rq .. 'execution:' .. execution
    call('HSET', job, 'status', 'started', 'started_at', timestamp(), 'last_heartbeat', timestamp(),
      'worker_name', lease.name, DUE, '', ATTEMPT, execution_id)
    if lease.version or lease.pod ~= '' then
      call('HSET', job, POD, lease.pod, VERSION, lease.version or '', RAN_BY, lease.name)
    elseif ran_by then
      call('HDEL', job, POD, VERSION, RAN_BY)
    end
    if not expires_in or expires_in >= 0 then call('PERSIST', job) end
    try('HSET', record, 'id', execution_id, 'job_id', id, 'created_at', started, 'last_heartbeat', started,
      'worker_name', lease.name, JOB_CREATED, created_at or '')
    if limit then try('HSET', record, LIMIT, limit) end
    try('ZADD', rq .. 'executions:' .. id, STARTED_SCORE, execution_id)
    later('ZADD', rq .. 'wip:' .. queue, STARTED_SCORE, execution)
    hold(queue, execution, fields, left_out)
    return execution
  end

  -- For a job that has waited aside, and not on RQ's list or in a lane.
  local function start_if_admitted(queue, id)
    local gate = gates[queue]
    if not gate then return start(queue, id) end
    local key = gate.admit(id)
    local execution = key and start(queue, id)
    if execution then gate.note_start(execution, key) end
  end

  -- Returns false if a key is of the wrong type, or Redis is too full for the next job.
  local function take_through(gate)
    while #claims < want and pops > 0 and gate.is_open() do
      if not holds(rq .. 'wip:' .. gate.queue, 'zset') then return false end
      local id, key = gate.next_job()
      if not id then
        has_more = has_more or not gate.is_spent
        break
      end
      if args.is_full and not frees_memory(id) then
        gate.put_first(id, key)
        gate.is_spent = true
        return false
      end
      local execution = start(gate.queue, id)
      if execution then gate.note_start(execution, key) end
      pops = pops - 1
    end
    return not gate.is_stalled
  end

  -- Returns false if the list holds jobs that can't be claimed now.
  local function take_from(list, queue, take)
    local gate, is_rqs_list = gates[queue], take == start
    if gate and is_rqs_list then return take_through(gate) end
    while #claims < want and pops > 0 and (not gate or take == adopt or gate.is_open()) do
      if args.is_full and take ~= adopt and not frees_memory(try('LINDEX', list, 0)) then return false end
      local asked = (args.is_full or gate) and 1 or math.min(want - #claims, pops)
      local entries = try('LPOP', list, asked)
      if not entries then return entries == false end
      if not holds(rq .. 'wip:' .. queue, 'zset') then
        for i = #entries, 1, -1 do call('LPUSH', list, entries[i]) end
        return false
      end
      for i, entry in ipairs(entries) do
        if take(queue, entry, is_rqs_list) == false then -- the next turn has a gate for it
          for j = #entries, i, -1 do call('LPUSH', list, entries[j]) end
          pops = 0
          return true
        end
      end
      pops = pops - #entries
      if #entries < asked then break end
    end
    return true
  end

  local function take_from_each(prefix, take)
    -- A gate may have jobs while RQ's list has none.
    for _, queue in ipairs(take == start and next(gates) and queues or with_key(prefix, queues)) do
      if not take_from(prefix .. queue, queue, take) then stalled[#stalled + 1] = queue end
    end
  end

  if lists_aside then take_from_each(dq .. 'verdicts:', adopt) end
  if room then want = math.min(want, #claims + room) end
  if lists_aside and room ~= 0 then
    if lease.takes_suspects then
      take_from_each(dq .. 'suspects:', start_if_admitted)
    else
      for _, queue in ipairs(with_key(dq .. 'suspects:', queues)) do
        local may_start = not gates[queue] or gates[queue].is_open()
        suspects = suspects or (may_start and (try('LLEN', dq .. 'suspects:' .. queue) or 0) > 0)
      end
    end
    stalled = {} -- their queues may be fine
  end
  if lists_aside and not (lease.solo or args.is_full) and #with_key(dq .. 'lacking:', queues) > 0 then
    --#use put_back
    for _, queue in ipairs(queues) do -- what was put back goes first, but not before an earlier queue
      local gate, may_have_more = gates[queue], true
      while may_have_more and #claims < want and pops > 0 and holds(rq .. 'wip:' .. queue, 'zset')
        and (not gate or gate.is_open()) do
        local most, ids = gate and 1 or math.min(want - #claims, pops), nil
        ids, may_have_more = take_put_back(lease, queue, most)
        for _, id in ipairs(ids) do start_if_admitted(queue, id) end
        pops = pops - (may_have_more and most or #ids)
      end
      if not take_from(rq .. 'queue:' .. queue, queue, start) then stalled[#stalled + 1] = queue end
    end
  elseif args.rotates and not lease.solo then
    local all, unspent = want, next(gates) and queues or with_key(rq .. 'queue:', queues)
    while unspent[1] do
      local round = unspent
      unspent = {}
      for _, queue in ipairs(round) do
        if #claims >= all then break end
        want = #claims + 1
        if not take_from(rq .. 'queue:' .. queue, queue, start) then
          stalled[#stalled + 1] = queue
        elseif #claims == want then
          unspent[#unspent + 1] = queue
        end
      end
    end
    want = all
  elseif not lease.solo then
    take_from_each(rq .. 'queue:', start)
  end
  if #claims > 0 then try('HSET', lease.worker_key, 'current_job', (split(claims[#claims][1]))) end
  local ran_out = #claims < want and pops > 0 and not has_more
  return {claims = claims, ran_out = ran_out, suspects = suspects, stalled = stalled, missing = missing}
end
