-- A job's moves that several scripts make. Each takes a job that is out of its last place.
local jobs, places, features = require('jobs.job'), require('jobs.places'), require('jobs.features')
local moves = {}

local LONGEST_SECONDS = 100 * 365 * 86400 -- as in outcomes.py
local MOST_PARENTS_TOLD = 100 -- the others find out when they end

-- A waiting job expires by its own `ttl` alone, and not by one that an earlier job with its id left.
function moves.start_ttl(job)
  local ttl = tonumber(job.ttl or '')
  if not (ttl and ttl > 0 and ttl <= LONGEST_SECONDS) then return jobs.persist(job) end
  call('EXPIRE', job.hash, math.ceil(ttl))
end

local function push(job, is_first, due)
  places.put(job, 'list', is_first and 'front', 'enqueued_at', require('jobs.timestamp'), 'dq:v1:due', due or '')
end

-- A job's `ttl` starts only when it is due.
function moves.schedule(job, due)
  jobs.persist(job)
  places.put(job, 'scheduled', due)
end

function moves.run_again(job, delay, at_front)
  if delay then return moves.schedule(job, exact(now + delay)) end
  job.ttl = call('HGET', job.hash, 'ttl') or nil -- the run may have changed it
  moves.start_ttl(job)
  push(job, at_front)
end

-- Puts a job on its queue as RQ's scheduler would. Returns false, and writes nothing, if a key is of the wrong type.
function moves.enqueue(job, due)
  local concurrency = job.rate_limit_key and tonumber(call('HGET', job.hash, 'rate_limit_concurrency'))
  if places.bad_key(job, 'list') or (concurrency and places.bad_key(job, 'limiter')) then return false end
  -- It has waited for code, or snoozed. RQ's cleaning may have taken its slot meanwhile.
  if jobs.keeps_its_turn(job, due) and (not concurrency or require('jobs.limiter').has_slot(job)) then
    push(job, true, due)
    return true
  end
  if not job.timeout then call('HSET', job.hash, 'timeout', 180) end
  moves.start_ttl(job)
  if not concurrency then
    push(job, jobs.asks_for_front(job), due)
  elseif jobs.asks_for_front(job) then
    places.put(job, 'limiter', concurrency, 'enqueue_at_front', 1)
  else
    places.put(job, 'limiter', concurrency)
  end
  return true
end

-- The last place for a job that can go nowhere else: a person can find it there, and requeue it.
function moves.give_up(job) places.put(job, 'failed', '+inf') end

-- Leaves a job to the timer, which queues it once someone has mended the key that is in the way.
function moves.put_off(job)
  if places.bad_key(job, 'scheduled') then return moves.give_up(job) end
  moves.schedule(job, exact(now + 1))
end

function moves.enqueue_or_put_off(job, due)
  if not moves.enqueue(job, due) then moves.put_off(job) end
end

-- For a job that is handed back. It has started in time, so its `ttl` is over.
function moves.return_to_front(job)
  -- A late save may have wiped the heartbeat, by which lanes.lua knows that it has run.
  call(
    'HSET',
    job.hash,
    'started_at',
    '',
    'worker_name',
    '',
    'last_heartbeat',
    job.last_heartbeat or require('jobs.timestamp')
  )
  jobs.persist(job)
  if places.bad_key(job, 'list') then return moves.put_off(job) end
  places.put(job, 'list', 'front')
end

-- Removes a job's own keys.
function moves.erase(job)
  call('UNLINK', job.hash, job.hash .. ':dependents', jobs.parents_key(job), rq .. 'results:' .. job.id)
  features.run('on_move', job, 'deleted')
end

local function leave_parents(job)
  for _, parent in ipairs(job.dependency_id and try('SRANDMEMBER', jobs.parents_key(job), MOST_PARENTS_TOLD) or NONE) do
    try('SREM', rq .. 'job:' .. parent .. ':dependents', job.id)
  end
end

function moves.cancel(job)
  places.put(job, 'canceled', second)
  require('dependents.release').block(job)
end

function moves.delete(job)
  if job.status ~= 'finished' then require('dependents.release').block(job) end
  leave_parents(job)
  moves.erase(job)
end

-- Call it before a job is stored under a key that exists. RQ would write over the earlier job's hash, and the new
-- one would get that job's expiry, every option that it doesn't set itself, and its entries in other places.
-- `joins` is the queue on whose list the new job goes, if any.
-- What stays: the earlier results, the jobs that wait for this id, and a run that is under way.
function moves.make_way(id, created_at, joins)
  local job = jobs.read(id)
  if not job then return jobs.persist(jobs.new(id)) end -- no job, but what was saved ahead of this one
  for _, place in ipairs({ 'finished', 'failed', 'canceled' }) do
    places.remove(job, place)
  end
  call('PERSIST', job.hash .. ':dependents')
  if job.created_at == created_at then return jobs.persist(job) end -- the same job, once more

  -- As under RQ, an id that is put on one list twice runs twice. That spares each such call a walk of the list.
  local is_spared = job.status == 'started' or (joins == job.queue and not job.rate_limit_key)
  places.take_out(job, is_spared and 'list')
  leave_parents(job)
  call('UNLINK', job.hash, jobs.parents_key(job))
  features.run('on_move', job, 'deleted')
end

return moves
