-- Finds the members that RQ's own tools and workers have ended or requeued, and removes batches that have expired.
-- Each step has a bound, so a large batch takes many. Its hash keeps the place: `swept` is "<set> <cursor>".
local batches, ending, members = require('batches.batch'), require('batches.ending'), require('batches.members')
local sweep = {}

local looks_left, found = 200, 0
-- Failed members are looked at less and less often, but before the result of a requeued one would expire.
local AGAIN_SECONDS, MOST_SECONDS = 1, 240
local LONGEST_LIST = 10000

local function remove(id)
  local key = batches.key(id)
  call('UNLINK', key, key .. ':pending', key .. ':failed', key .. ':canceled', key .. ':unknown', key .. ':queues')
  call('ZREM', batches.LOOKS, id)
  try('ZREM', batches.ALL, id)
  found = found + 1
end

-- Whether a pending member is never to run. A claim would cancel one on a long list, which is slow to walk.
local function is_doomed(batch, job)
  if job.status == 'deferred' and select(2, require('dependents.parents').is_stranded(job)) then return true end
  if not batch.canceled or job.status == 'started' then return false end
  return job.status ~= 'queued' or require('jobs.places').count(job.queue, 'list') <= LONGEST_LIST
end

-- These two return whether they have changed anything.
local function look_at_pending(batch, id)
  local places, state, job = require('jobs.places'), members.judge(batch, id, 'unknown')
  if state == 'unknown' and call('EXISTS', rq .. 'executions:' .. id) == 1 then
    return false -- it has given its id to another job, and its run goes on
  elseif state then
    ending.note_end(batch, id, state)
  elseif is_doomed(batch, job) and not (places.bad_key(job, 'canceled') or places.has(job, 'running')) then
    places.take_out(job)
    require('jobs.moves').cancel(job)
  else
    return false
  end
  return true
end

local function look_at_failed(batch, id)
  local places, state, job = require('jobs.places'), members.judge(batch, id, 'failed')
  if state and state ~= 'failed' then
    ending.note_end(batch, id, state)
  elseif not (state or places.has(job, 'failed')) and places.find(job) then
    ending.note_return(batch, id)
  else
    return false
  end
  return true
end

-- Returns whether it is through both sets.
local function step_through(batch)
  local set, cursor = (call('HGET', batch.key, 'swept') or 'pending 0'):match('^(%a+) (%d+)$')
  local scanned = try('SSCAN', batches.set_of(batch, set), cursor, 'COUNT', looks_left) or { '0', NONE }
  for _, id in ipairs(scanned[2]) do
    if require('jobs.lists').is_spent() then break end -- the next pass gets to the rest
    found = found + ((set == 'pending' and look_at_pending or look_at_failed)(batch, id) and 1 or 0)
  end
  looks_left, cursor = looks_left - #scanned[2] - 1, scanned[1]
  if cursor == '0' and (set == 'failed' or not batches.has_bad_ends(batch)) then
    call('HDEL', batch.key, 'swept')
    return true
  end
  call('HSET', batch.key, 'swept', cursor == '0' and 'failed 0' or set .. ' ' .. cursor)
end

local function next_look(batch)
  local expires_at = batches.expires_at(batch)
  if not expires_at then return now + AGAIN_SECONDS end
  local wait = math.min(math.max(AGAIN_SECONDS, (now - batch.idle_since) / 10), MOST_SECONDS)
  return call('EXISTS', batches.set_of(batch, 'failed')) == 1 and math.min(now + wait, expires_at) or expires_at
end

-- Returns whether more is due, and whether it has changed anything.
function sweep.step()
  local due
  repeat
    due = (try('ZRANGEBYSCORE', batches.LOOKS, '-inf', exact(now), 'LIMIT', 0, 1) or NONE)[1]
    local batch = due and batches.load(due)
    looks_left = looks_left - 2
    if batch and (batches.expires_at(batch) or math.huge) > now then
      local is_through = step_through(batch)
      ending.catch_up()
      call('ZADD', batches.LOOKS, exact(is_through and next_look(batch) or now), due)
    elseif due then
      remove(due)
    end
  until not due or looks_left <= 0 or require('jobs.lists').is_spent()
  return due ~= nil, found > 0
end

return sweep
