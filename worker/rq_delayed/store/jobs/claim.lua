-- Takes jobs off their queues, and starts them under a lease. Features join at the points of features.lua.
-- A claim is a table of:
--   lease, queues, want, defers_records
--   most_starts   a feature may lower it. Taking over a terminated job is no start
--   sources       by queue, for those that have any but RQ's list. Each is like `lists.source`
--   has_more      set if the queues may have more than this call could take
--   reply         the round trip's, with `claims`, `stalled` and `missing`
local jobs, places, features = require('jobs.job'), require('jobs.places'), require('jobs.features')
local executions, lists = require('leases.executions'), require('jobs.lists')
local claims = {}

local looks_left = 300 -- bounds the time spent on stale entries

-- A queue's sources, in the order in which they are emptied. A process for suspects takes no other job.
function claims.sources_of(claim, queue)
  local sources = claim.sources[queue]
    or { not claim.lease.solo and lists.source('list', rq .. 'queue:' .. queue) or nil }
  claim.sources[queue] = sources
  return sources
end

local function start(claim, job, has_features)
  executions.name(claim.lease, job, #claim.reply.claims)
  features.run('on_start', job, claim)
  local whole = job.is_changed and jobs.read_whole(job.id) or job
  -- These are for the job's process, and are never stored.
  if has_features then jobs.add_field(whole, 'dq:v1:has_features', '1') end
  if job.wait_until then jobs.add_field(whole, 'dq:v1:wait_until', job.wait_until) end
  -- Only by its records can RQ's delete keep a job from calling back once its id is used again.
  executions.open(claim.lease, job, claim.defers_records and not (has_features or job.calls_back))
  local started = claim.reply.claims
  started[#started + 1] = { job.execution, job.queue, whole.fields, job.left_out }
  claim.most_starts = claim.most_starts - 1
end

-- Returns started, retry or stall, or anything else for an entry that has started nothing.
local function take(claim, queue, source, id, entry)
  local job = jobs.read_whole(id, queue)
  if not job then
    table.insert(claim.reply.missing, id)
    count(dq .. 'stats:' .. queue, 'missing', 1)
  end
  if places.is_stale(job, source.place, entry) then return 'stale' end
  job.place = source.place
  local has_features = features.attach(job)
  local result = places.bad_key(job, 'running') and 'stall' or features.run('before_start', job, claim)
  if not result then start(claim, job, has_features) end
  if result == 'retry' or result == 'stall' then source.undo(job) end
  return result or 'started'
end

-- Starts up to `most` jobs of a queue. Returns whether it may have more.
local function take_from(claim, queue, most)
  for _, source in ipairs(claims.sources_of(claim, queue)) do
    while not features.run_for_all('is_closed', queue) do
      local is_spent = looks_left == 0 or lists.is_spent()
      if is_spent then claim.has_more = true end
      if is_spent or most == 0 then return true end
      local id, entry = source.next(most < looks_left and most or looks_left)
      local result = id and take(claim, queue, source, id, entry)
      if result == 'stall' or source.is_stalled then table.insert(claim.reply.stalled, queue) end
      if result == 'retry' or source.has_more then claim.has_more = true end
      if result == 'retry' then claim.most_starts = 0 end -- or a later queue would get ahead
      if result == 'retry' or result == 'stall' then return false end
      if not id then break end
      most, looks_left = most - (result == 'started' and 1 or 0), looks_left - 1
    end
  end
  return false
end

-- Empties the queues in their order, or with `rotates` takes one job from each in turn.
local function take_from_all(claim, rotates)
  local queues = next(claim.sources) and claim.queues or queues_with(rq .. 'queue:', claim.queues)
  while queues[1] and claim.most_starts > 0 and not claim.has_more do
    local unspent = {}
    for _, queue in ipairs(queues) do
      local most = math.min(rotates and 1 or math.huge, claim.most_starts)
      if most > 0 and take_from(claim, queue, most) then unspent[#unspent + 1] = queue end
    end
    queues = unspent
  end
end

-- Returns the claim, with `ran_out` if the queues have no more to give.
function claims.run(lease, order, reply)
  reply.claims, reply.stalled = {}, {}
  local claim = { lease = lease, queues = order.queues, want = order.want, sources = {}, reply = reply }
  claim.most_starts, claim.defers_records = order.only_terminated and 0 or order.want, order.defers_records
  features.run_for_all('before_claim', claim)
  claim.most_starts = math.min(claim.most_starts, claim.want - #reply.claims)
  local was_asked = claim.most_starts > 0
  flush() -- so that retries and dependents can be claimed at once
  take_from_all(claim, order.rotates)
  for _, sources in pairs(claim.sources) do
    for _, source in ipairs(sources) do
      source.close()
    end
  end
  claim.ran_out = was_asked and claim.most_starts > 0 and not claim.has_more
  return claim
end

return claims
