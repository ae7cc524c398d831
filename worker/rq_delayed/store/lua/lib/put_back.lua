-- A job that a worker can't import waits for one that can.
-- It waits in RQ's scheduled set, due at its deadline, so that any timer, cancel or dashboard knows what to do
-- with it. An index lets workers with other code take it sooner, and spares the others a look at it:
--   lacking:<queue>             set: each group of codes that has lacked a job, with commas between them
--   lacked-by:<group>:<queue>   sorted set: job -> its due time. An entry holds while that is its score in RQ's set
--#use lease lacked
local GROUPS_PER_CALL = 32

-- Workers of one version have the same code. Without a version, only the processes of one worker are known to.
local function code_of(lease)
  return redis.sha1hex(lease.version or lease.supervisor):sub(1, 12)
end

local function add_to_lacked(lease, id, job, outcome)
  local lacked = read_lacked(job)
    or {created_at = call('HGET', job, 'created_at') or '', since = outcome.claimed, by = {}, trials = {}}
  local code = code_of(lease)
  if not table.concat(lacked.by, ','):find(code, 1, true) then
    note_tried(id, lacked)
    if lease.version and #lacked.by == 0 then lacked.only = {resource = lease.resource, version = lease.version} end
    if is_on_trial(lease) then
      table.insert(lacked.trials, {resource = lease.resource, version = lease.version, error = outcome.error})
    end
    table.insert(lacked.by, code)
    table.sort(lacked.by)
  end
  return lacked
end

-- Check first that the scheduled set `holds`. The job keeps the claim's lack of an expiry.
local function put_back(lease, queue, id, outcome)
  local job = rq .. 'job:' .. id
  local lacked, due = add_to_lacked(lease, id, job, outcome), outcome.wait_until
  local missing = lacked.only and version_key('missing', lacked.only)
  if missing and try('ZADD', missing, due, id) then call('EXPIRE', missing, KEEP_SECONDS) end
  local group = table.concat(lacked.by, ',')
  local groups, index = dq .. 'lacking:' .. queue, dq .. 'lacked-by:' .. group .. ':' .. queue
  if try('SADD', groups, group) and try('ZADD', index, due, id) then
    call('EXPIRE', groups, KEEP_SECONDS) -- only claims clean them, and the queue may have had its last
    call('EXPIRE', index, KEEP_SECONDS)
  end
  call('ZADD', rq .. 'scheduled:' .. queue, due, id)
  -- RQ takes the rate limiter's slot from a job of any status but queued or started.
  call('HSET', job, 'status', outcome.is_limited and 'queued' or 'scheduled', 'started_at', '', 'worker_name', '',
    ATTEMPT, '', LACKED, cjson.encode(lacked), PUT_BACK_UNTIL, due)
end

-- Takes up to `most` jobs that the lease's code has not lacked, or whose time is up.
-- Returns their ids, and whether there may be more.
local function take_put_back(lease, queue, most)
  local ids, code, groups, scheduled = {}, code_of(lease), dq .. 'lacking:' .. queue, rq .. 'scheduled:' .. queue
  for _, group in ipairs(try('SRANDMEMBER', groups, GROUPS_PER_CALL) or {}) do
    local index, latest = dq .. 'lacked-by:' .. group .. ':' .. queue, group:find(code, 1, true) and exact(now) or '+inf'
    local entries = try('ZRANGEBYSCORE', index, '-inf', latest, 'WITHSCORES', 'LIMIT', 0, most) or {}
    for i = 1, #entries, 2 do
      local id = entries[i]
      call('ZREM', index, id)
      if try('ZSCORE', scheduled, id) == entries[i + 1] then
        call('ZREM', scheduled, id)
        ids[#ids + 1] = id
      end
    end
    if call('EXISTS', index) == 0 then call('SREM', groups, group) end
    most = most - #entries / 2
    if most == 0 then return ids, true end
  end
  return ids, false
end
