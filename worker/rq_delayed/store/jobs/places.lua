-- The places where a job can be, and the only ways in and out of them. docs/contributing/architecture.md draws them.
-- A place's `kind` is a module with these functions, each of which takes the place first:
--   bad_key(job)             a key of the wrong type that keeps the job out
--   has(queue, job), add(job, how), remove(queue, job), count(queue)
--   is_current(job, entry)   with `checks_entries`: false if the entry was made for an earlier wait of the job
local places = {}

local PLACES = {
  deferred = { status = 'deferred', prefix = 'deferred:', kind = 'jobs.registries', holds_back = true },
  ready = { status = 'ready_to_enqueue', prefix = 'ready:', kind = 'jobs.registries', holds_back = true },
  scheduled = { status = 'scheduled', prefix = 'scheduled:', kind = 'jobs.registries', holds_back = true },
  limiter = { status = 'rate_limited', kind = 'jobs.limiter', holds_back = true, checks_entries = true },
  lane = { status = 'queued', kind = 'flow.lanes', checks_entries = true },
  suspects = {
    status = 'queued',
    prefix = 'dq:v1:suspects:',
    kind = 'jobs.lists',
    only_with = 'crashes',
    checks_entries = true,
  },
  list = { status = 'queued', prefix = 'queue:', kind = 'jobs.lists' },
  running = { status = 'started', prefix = 'wip:', kind = 'leases.executions' },
  finished = { status = 'finished', prefix = 'finished:', kind = 'jobs.registries', expires = true },
  failed = { status = 'failed', prefix = 'failed:', kind = 'jobs.registries', expires = true },
  canceled = { status = 'canceled', prefix = 'canceled:', kind = 'jobs.registries' },
}
-- Where a job waits to start. The lists come last, as finding an id on one means walking it.
local WAITING = { 'scheduled', 'deferred', 'ready', 'limiter', 'lane', 'suspects', 'list' }
local ENDED = { finished = 'finished', failed = 'failed', stopped = 'failed', canceled = 'canceled' } -- by status

local function ask(action, name, ...)
  local place = PLACES[name]
  return require(place.kind)[action](place, ...)
end

function places.has(job, name) return ask('has', name, job.origin or job.queue, job) end

function places.count(queue, name) return ask('count', name, queue) end

-- The queues that have jobs in a place, each followed by its count.
function places.count_each(queues, name)
  local found, prefix = {}, PLACES[name].prefix
  for _, queue in ipairs(prefix and queues_with(rq .. prefix, queues) or queues) do
    local count = places.count(queue, name)
    if count > 0 then
      found[#found + 1] = queue
      found[#found + 1] = count
    end
  end
  return found
end

-- The jobs that a worker could start now, were it not for the queue's rules.
function places.count_queued(queue)
  local total = 0
  for _, name in ipairs(WAITING) do
    if not PLACES[name].holds_back then total = total + places.count(queue, name) end
  end
  return total
end

function places.has_ended(job) return ENDED[job.status] ~= nil end

-- The place where a job waits to start, if there is one but `except`.
function places.find_waiting(job, except)
  for _, name in ipairs(WAITING) do
    if name ~= except and places.has(job, name) then return name end
  end
end

-- Where a job is, or nil. Its status is only a hint, as a producer's late `save()` writes an old one back.
-- RQ leaves an id in the registry of an ended job when that id is used again, so there the status must agree.
function places.find(job, except)
  local ended = ENDED[job.status]
  if ended and places.has(job, ended) then return ended end
  if job.status == 'started' and places.has(job, 'running') then return 'running' end
  return places.find_waiting(job, except) or places.has(job, 'running') and 'running' or nil
end

-- The one rule for an entry that RQ's own tools may have left behind. It is stale if its job is gone or canceled,
-- or has been found in another place. An id that is on one list twice runs twice, as under RQ.
function places.is_stale(job, name, entry)
  if not job or job.status == 'canceled' then return true end
  local place = PLACES[name]
  if place.checks_entries and not require(place.kind).is_current(place, job, entry) then return true end
  if job.origin and job.origin ~= job.queue then return places.find(job) ~= nil end
  if job.status == place.status then return false end
  for _, other in ipairs(WAITING) do
    if PLACES[other].holds_back and PLACES[other].status == job.status then return places.has(job, other) end
  end
  return false
end

-- Returns the key that keeps a job out of a place, if one is of the wrong type. Ask before the first write.
function places.bad_key(job, name)
  local place = PLACES[name]
  if place.fits_for == job.queue then return false end
  local bad_key = require(place.kind).bad_key(place, job)
  if place.prefix and not bad_key then place.fits_for = job.queue end -- it has one key for each queue
  return bad_key
end

-- `how` is the place's own: a score, or 'front'. Further fields and values go into the job's hash.
-- The job must have been taken out of where it was.
function places.put(job, name, how, ...)
  local place = PLACES[name]
  call('HSET', job.hash, 'status', place.status, ...)
  job.status = place.status
  require(place.kind).add(place, job, how)
  require('jobs.features').run('on_move', job, name)
end

-- Removes a job's entry from one place. Returns whether it had one.
function places.remove(job, name)
  if name == 'failed' then require('failures.index').remove(job.queue, job.id) end
  return ask('remove', name, job.queue, job)
end

-- Takes a job out of every place where it waits, and returns the first. A list is walked only if the job may be
-- on it, and never if it is `spared`.
function places.take_out(job, spared)
  local found
  for _, name in ipairs(WAITING) do
    local is_elsewhere = (found and PLACES[found].status == job.status) or (ENDED[job.status] and not job.is_listed)
    local is_skipped = name == spared or (is_elsewhere and PLACES[name].kind == 'jobs.lists')
    if not is_skipped and places.remove(job, name) then found = found or name end
  end
  return found
end

return places
