-- Queues the jobs that waited for one that has ended. There may be any number, so it goes in bounded steps.
--   releasing               list: "<how the parent ended>:<its execution>"
--   dependents:<execution>  set: that parent's dependents that are yet to be looked at
-- A parent's end only renames its set. Any later round trip or timer takes the next step.
local jobs, places = require('jobs.job'), require('jobs.places')
local release = {}

local RELEASING = dq .. 'releasing'
local ENDS_AS = { finished = 'finished', repeated = 'finished', failed = 'failed', stopped = 'stopped' }

local function has_dependents(job) return (try('SCARD', job.hash .. ':dependents') or 0) > 0 end

-- A bad end goes first: its marks must be made before another parent takes this one for gone.
local function begin(job, ended_as, name)
  call('RENAME', job.hash .. ':dependents', dq .. 'dependents:' .. name)
  call('PERSIST', dq .. 'dependents:' .. name)
  call(ended_as == 'finished' and 'RPUSH' or 'LPUSH', RELEASING, ended_as .. ':' .. name)
end

function release.check(job, outcome)
  job.has_dependents = ENDS_AS[outcome.kind] and has_dependents(job)
  if job.has_dependents and not fits(RELEASING, 'list') then return 'rejected', RELEASING end
end

function release.before_store(job, outcome)
  if job.has_dependents and fits(RELEASING, 'list') then begin(job, ENDS_AS[outcome.kind], job.execution) end
end

-- For a job that is canceled or deleted.
function release.block(job)
  if not (has_dependents(job) and fits(RELEASING, 'list')) then return end
  begin(
    job,
    job.status == 'failed' and 'failed' or 'canceled',
    job.id .. ':' .. exact(now) .. '-' .. call('LLEN', RELEASING)
  )
  at_end(release.catch_up)
end

-- As under RQ, a dependent that is not released stays in its parent's set, which expires with the parent.
function release.keep(parent, id)
  local hash = rq .. 'job:' .. parent
  local left = call('PTTL', hash)
  if left ~= -2 and try('SADD', hash .. ':dependents', id) and left > 0 then
    call('PEXPIRE', hash .. ':dependents', left)
  end
end

function release.let_go(job)
  places.remove(job, 'deferred')
  if not require('dependents.delay').before_start(job) then require('jobs.moves').enqueue_or_put_off(job) end
end

-- Returns false if it must be looked at again.
local function look_at(id, parent, ended_as)
  local parents, job = require('dependents.parents'), jobs.read(id)
  parents.looks_left = parents.looks_left - 2
  if job and job.status == 'canceled' then release.keep(parent, id) end
  if not (job and job.status ~= 'canceled' and places.has(job, 'deferred')) then return true end
  if job.status ~= 'deferred' and places.find(job, 'deferred') then -- RQ has used its id again
    places.remove(job, 'deferred')
    return true
  end
  local two = try('SRANDMEMBER', jobs.parents_key(job), 2)
  local is_only_parent = two and not two[2] and (two[1] or parent) == parent
  -- RQ's delete leaves an id among its parents' dependents, and a later job may have that id.
  if not is_only_parent and try('SISMEMBER', jobs.parents_key(job), parent) == 0 then return true end
  local is_ready = parents.note_end(job, parent, ended_as) and (is_only_parent or parents.are_others_met(job, parent))
  if is_ready then
    release.let_go(job)
  elseif is_ready == false then
    release.keep(parent, id)
  end
  return is_ready ~= nil
end

function release.catch_up()
  while true do
    local entry = try('LINDEX', RELEASING, 0)
    if not entry then return false end
    local ended_as, name = entry:match('^(%a*):?(.*)$')
    local pending, parent = dq .. 'dependents:' .. name, name:match('^(.*):')
    while true do
      if require('dependents.parents').looks_left <= 0 then return true end
      local id = try('SPOP', pending)
      if not id then break end
      if not look_at(id, parent, ended_as) then call('SADD', pending, id) end
    end
    call('LPOP', RELEASING)
  end
end

-- RQ marks a finished job's dependents as ready and queues them in a second step, which may never have come.
-- Returns whether more may be left.
function release.queue_ready(queues, before, most)
  for _, queue in ipairs(queues_with(rq .. 'ready:', queues)) do
    for _, id in ipairs(try('ZRANGEBYSCORE', rq .. 'ready:' .. queue, '-inf', before, 'LIMIT', 0, most) or NONE) do
      local job = jobs.read(id, queue)
      call('ZREM', rq .. 'ready:' .. queue, id)
      local is_ready = job and (job.status == 'ready_to_enqueue' or not (places.has_ended(job) or places.find(job)))
      if is_ready then require('jobs.moves').enqueue_or_put_off(job) end
      most = most - 1
    end
    if most == 0 then return true end
  end
  return false
end

return release
