-- A job that a worker can't import waits for one that can.
-- It waits in RQ's scheduled set, due at its deadline, so that any timer, cancel or dashboard knows what to do
-- with it. An index lets workers with other code take it sooner, and spares the others a look at it:
--   lacking:<queue>             set: each group of codes that has lacked a job, with commas between them
--   lacked-by:<group>:<queue>   sorted set: job -> its due time. An entry holds while that is its score in RQ's set
local places, record, missing_code =
  require('jobs.places'), require('versions.record'), require('versions.missing_code')
local waiting = {}

local GROUPS_PER_CALL = 32
local looks_left = 500

local function add_to_index(queue, group, id, due)
  local groups, index = dq .. 'lacking:' .. queue, dq .. 'lacked-by:' .. group .. ':' .. queue
  if try('SADD', groups, group) and try('ZADD', index, due, id) then
    call('EXPIRE', groups, record.KEEP_SECONDS) -- only claims clean them, and the queue may have had its last
    call('EXPIRE', index, record.KEEP_SECONDS)
  end
end

function waiting.check(job, outcome)
  local bad_key = outcome.kind == 'missing_code' and places.bad_key(job, 'scheduled')
  if bad_key then return 'rejected', bad_key end
end

-- The job keeps the claim's lack of an expiry.
function waiting.before_store(job, outcome, lease)
  if outcome.kind ~= 'missing_code' then return nil end
  local missing, due = missing_code.with_lease(job, lease, outcome), outcome.wait_until
  local of_version = missing.only and record.key('missing', missing.only)
  if of_version and try('ZADD', of_version, due, job.id) then call('EXPIRE', of_version, record.KEEP_SECONDS) end
  add_to_index(job.queue, table.concat(missing.by, ','), job.id, due)
  places.put(job, 'scheduled', due, 'started_at', '', 'worker_name', '', 'dq:v1:attempt', '')
  call('HSET', job.hash, missing_code.FIELD, cjson.encode(missing), 'dq:v1:put_back_until', due)
  -- RQ takes the limiter's slot from a job of any status but queued or started.
  if job.rate_limit_key then call('HSET', job.hash, 'status', 'queued') end
  return true
end

-- Like `lists.source`, for the jobs that the lease's code has not lacked, or whose time is up.
local function source_for(lease, queue)
  local source, scheduled = { place = 'scheduled', close = function() end }, rq .. 'scheduled:' .. queue
  local groups, code = try('SRANDMEMBER', dq .. 'lacking:' .. queue, GROUPS_PER_CALL) or {}, missing_code.code_of(lease)
  local id, due

  function source.next()
    while groups[1] do
      source.has_more, looks_left = looks_left <= 0, looks_left - 1
      if source.has_more then return nil end
      local group = groups[#groups]
      local index, latest =
        dq .. 'lacked-by:' .. group .. ':' .. queue, group:find(code, 1, true) and exact(now) or '+inf'
      id, due = unpack(try('ZRANGEBYSCORE', index, '-inf', latest, 'WITHSCORES', 'LIMIT', 0, 1) or NONE)
      if id then call('ZREM', index, id) end
      if call('EXISTS', index) == 0 then call('SREM', dq .. 'lacking:' .. queue, group) end
      if not id then
        table.remove(groups)
      elseif try('ZSCORE', scheduled, id) == due then
        call('ZREM', scheduled, id)
        return id
      end
    end
  end

  function source.undo()
    add_to_index(queue, groups[#groups], id, due)
    call('ZADD', scheduled, due, id)
  end

  return source
end

function waiting.before_claim(claim)
  for _, queue in ipairs(not claim.lease.solo and queues_with(dq .. 'lacking:', claim.queues) or NONE) do
    table.insert(require('jobs.claim').sources_of(claim, queue), 1, source_for(claim.lease, queue))
  end
end

return waiting
