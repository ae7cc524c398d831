-- RQ fails a started job whose score has passed, in whoever counts the registry. The lease is what
-- watches our jobs, so their score is a year ahead.
local STARTED_SCORE = clock[1] + 365 * 86400
local POPS_PER_CALL = 500 -- bounds the time spent on ids whose jobs are gone

local function field_of(fields, name)
  for i = 1, #fields, 2 do
    if fields[i] == name then return fields[i + 1] end
  end
  return nil
end

-- Claims up to `want` jobs for a lease, from `queues` in order.
-- Returns the claims, whether the queues ran out, and whether jobs wait for a process of their own.
-- A claim is {execution, queue, the job's hash[, the execution's hash if the job only awaits its failure]}.
local function claim(lease, queues, want, lists_aside)
  local claims, pops, suspects, started = {}, POPS_PER_CALL, false, exact(now)
  local crashes_before_isolation = math.max(1, lease.max_crashes - 1)

  local function hold(queue, execution, fields, record)
    later('HSET', lease.held_key, execution, queue)
    later('SADD', lease.worker_key .. ':executions', execution)
    claims[#claims + 1] = {execution, queue, fields, record}
  end

  local function adopt(queue, execution)
    local id, execution_id = split(execution)
    if not is_wanted(queue, execution, id) then return discard(queue, execution, id, execution_id) end
    hold(queue, execution, call('HGETALL', rq .. 'job:' .. id), call('HGETALL', rq .. 'execution:' .. execution))
  end

  local function start(queue, id)
    local job = rq .. 'job:' .. id
    local fields = redis.pcall('HGETALL', job) -- a key of the wrong type reads as no job
    if #fields == 0 or field_of(fields, 'status') == 'canceled' then return end
    if lease.slots > 1 and (tonumber(field_of(fields, CRASHES)) or 0) >= crashes_before_isolation then
      suspects = true
      return call('RPUSH', dq .. 'suspects:' .. queue, id)
    end
    local execution_id = string.format('%s%012x%04x', lease.id, lease.turn, #claims)
    local execution = id .. ':' .. execution_id
    call('HSET', job, 'status', 'started', 'started_at', timestamp(), 'last_heartbeat', timestamp(),
      'worker_name', lease.name, DUE, '')
    call('PERSIST', job)
    call('HSET', rq .. 'execution:' .. execution, 'id', execution_id, 'job_id', id, 'created_at', started,
      'last_heartbeat', started, 'worker_name', lease.name)
    local limit = field_of(fields, 'rate_limit_key')
    if limit then call('HSET', rq .. 'execution:' .. execution, LIMIT, limit) end
    call('ZADD', rq .. 'executions:' .. id, STARTED_SCORE, execution_id)
    later('ZADD', rq .. 'wip:' .. queue, STARTED_SCORE, execution)
    hold(queue, execution, fields)
  end

  local function take_from(prefix, take)
    for _, queue in ipairs(queues) do
      while #claims < want and pops > 0 do
        local asked = math.min(want - #claims, pops)
        local entries = call('LPOP', prefix .. queue, asked) or {}
        for _, entry in ipairs(entries) do take(queue, entry) end
        pops = pops - #entries
        if #entries < asked then break end
      end
    end
  end

  if lists_aside then
    take_from(dq .. 'verdicts:', adopt)
    if lease.slots == 1 then
      take_from(dq .. 'suspects:', start)
    else
      for _, queue in ipairs(queues) do suspects = suspects or call('EXISTS', dq .. 'suspects:' .. queue) == 1 end
    end
  end
  if not lease.solo then take_from(rq .. 'queue:', start) end
  if #claims > 0 then call('HSET', lease.worker_key, 'current_job', (split(claims[#claims][1]))) end
  return claims, #claims < want and pops > 0, suspects
end
