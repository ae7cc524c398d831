-- Stores how attempts have ended, in RQ's format. Features join at the points of features.lua.
-- commits.py describes a request and its answer, and has checked its values.
-- Invariant: an outcome is stored whole or not at all.
local jobs, places, features = require('jobs.job'), require('jobs.places'), require('jobs.features')
local executions, results, lists = require('leases.executions'), require('jobs.results'), require('jobs.lists')
local commits = {}

local FOREVER = -1
local RUNS_AGAIN = { repeated = true, retried = true, snoozed = true }
local COUNTED_AS =
  { finished = 'finished', repeated = 'finished', snoozed = 'snoozed', stopped = 'stopped', missing_code = false }

-- The registry that lists the job's end, and the place where it waits to run again. Either may be missing.
local function places_after(outcome)
  local registry = (outcome.keep or 0) ~= 0 and (outcome.has_succeeded and 'finished' or 'failed')
  return registry, RUNS_AGAIN[outcome.kind] and not outcome.commands and (outcome.delay and 'scheduled' or 'list')
end

local function store(job, outcome, registry, next_place)
  local keep = outcome.keep
  if keep == 0 and not next_place then return require('jobs.moves').erase(job) end
  if outcome.fields then call('HSET', job.hash, unpack(outcome.fields)) end
  if outcome.func then call('HSET', job.hash, 'dq:v1:func', outcome.func) end
  results.keep_for(job, outcome.keep_result)
  local ended_at = (keep or next_place) and outcome.ended_at or '' -- RQ saves no more of an unlisted job
  if registry then
    local score = keep ~= FOREVER and second + keep or outcome.has_succeeded and '+inf' or -1 -- as RQ scores each
    places.put(job, registry, score, 'ended_at', ended_at, 'dq:v1:attempt', '')
    if job.status ~= outcome.kind then call('HSET', job.hash, 'status', outcome.kind) end
  else
    call('HSET', job.hash, 'status', outcome.kind, 'ended_at', ended_at, 'dq:v1:attempt', '')
  end
  if next_place then
    require('jobs.moves').run_again(job, outcome.delay, outcome.at_front)
  elseif keep and keep ~= FOREVER then
    call('EXPIRE', job.hash, keep)
    if outcome.has_parents then call('EXPIRE', jobs.parents_key(job), keep) end
  end
end

-- Returns recorded; or with nothing written another answer, and maybe the key at fault.
local function record(lease, job, outcome)
  local registry, next_place = places_after(outcome)
  local answer, bad_key = features.run('check', job, outcome)
  bad_key = bad_key or registry and places.bad_key(job, registry) or next_place and places.bad_key(job, next_place)
  -- The first write is its own check.
  if outcome.is_last_resort or not (answer or bad_key) then bad_key = results.append(lease, job, outcome) end
  if (answer or bad_key) and not outcome.is_last_resort then return answer or 'rejected', bad_key end

  if not features.run('before_store', job, outcome, lease) then
    store(job, outcome, registry, next_place)
    if outcome.kind ~= 'snoozed' then
      count(lease.worker_key, outcome.has_succeeded and 'successful_job_count' or 'failed_job_count', 1)
    end
    count(lease.worker_key, 'total_working_time', outcome.microseconds / 1e6)
  end
  features.run('on_end', job, outcome, lease)
  return 'recorded'
end

local function commit(lease, job, outcome, answer)
  outcome.has_succeeded = COUNTED_AS[outcome.kind] == 'finished'
  features.attach(job, outcome)
  local bad_key
  if answer == 'owned' then
    answer, bad_key = record(lease, job, outcome)
  end
  if answer ~= 'recorded' then features.run('on_unrecorded', job, outcome, lease, answer) end
  if (answer == 'recorded' or answer == 'superseded') and COUNTED_AS[outcome.kind] ~= false then
    local stats = of_queue('dq:v1:stats:', job.queue)
    count(stats, COUNTED_AS[outcome.kind] or 'failed', 1)
    count(stats, 'runSeconds', outcome.microseconds / 1e6)
  end
  return answer, bad_key
end

-- Sets each job's `score` in the started registry, with one command for each queue.
local function read_scores(ended)
  local by_queue = {}
  for i = 1, #ended do
    local names = by_queue[ended[i].queue] or {}
    by_queue[ended[i].queue], names[#names + 1] = names, ended[i].execution
  end
  for queue, names in pairs(by_queue) do
    local scores = try('ZMSCORE', of_queue('wip:', queue), unpack(names))
    if scores then types[of_queue('wip:', queue)] = 'zset' end -- which spares the claim a look
    by_queue[queue] = { scores = scores or NONE, taken = 0 }
  end
  for i = 1, #ended do
    local found = by_queue[ended[i].queue]
    found.taken = found.taken + 1
    ended[i].score = found.scores[found.taken]
  end
end

-- Adds `answers` and `rejections` to the reply. A request with no outcome only asks who owns its job.
-- It leaves the last requests unanswered if the first have had it search long lists.
function commits.run(lease, requests, reply)
  local names, ended = {}, {}
  for i = 1, #requests do
    names[i] = requests[i].execution
    if requests[i].commands then require_rights(requests[i].commands) end
  end
  local queues = call('HMGET', lease.executions_key, unpack(names))
  for i = 1, #requests do
    ended[i] = executions.job_of(names[i], queues[i])
  end
  read_scores(ended)
  features.add_for_commit(ended)
  reply.answers, reply.rejections = {}, {}
  for i = 1, #requests do
    local request, job, bad_key = requests[i], ended[i], nil
    local is_plain = not request.kind or (request.kind == 'finished' and not request.has_features)
    local answer = queues[i] and executions.judge(lease, job, job.score, is_plain) or 'unknown'
    if request.kind then
      answer, bad_key = commit(lease, job, request, answer)
    end
    if answer == 'recorded' or answer == 'disowned' or (answer == 'superseded' and request.kind) then
      executions.release(lease, job)
      executions.close(job, answer == 'recorded')
    end
    reply.answers[i] = answer
    if bad_key then table.insert(reply.rejections, bad_key) end
    if lists.is_spent() then break end
  end
end

return commits
