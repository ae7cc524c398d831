-- Which features a job or a round trip has. A feature is a module, loaded only where it applies, with a function
-- for each of these points that it needs. Where a point takes an answer, the first to give one ends it.
--   catch_up()                       takes a bounded step of work that was left over. Returns whether more is
--   before_claim(claim)              may add sources of jobs, or lower what the claim starts
--   is_closed(queue)                 true if the queue may start nothing more now
--   before_start(job, claim)         'moved' if it has put the job elsewhere; or 'retry' or 'stall' to leave it
--                                    where it was, for the next round trip or for later
--   on_start(job, claim)             the job starts, and its hash is still as it waited
--   after_claim(claim)               may add to `claim.reply`
--   check(job, outcome)              an answer and a key, if the outcome can't be stored. Nothing is written yet
--   before_store(job, outcome, lease)   true if it has stored the outcome in its own way
--   on_end(job, outcome, lease)      the outcome is stored
--   on_unrecorded(job, outcome, lease, answer)   it is not, as the job has been canceled, replaced or the like
--   on_move(job, place)              the job has been put in a place, or is 'deleted'
-- A job's feature with `ignores_finish` is left out when that job finishes, which spares its commit a read.
local features = {}

-- Each list has pairs: what a job or a request must have, and the module. They are asked in this order.
-- stylua: ignore start
local BY_REQUEST = { 'is_full', 'jobs.full' }
local BY_LEASE = {
  'has_origin', 'versions.attempts',
  'has_trial', 'versions.trial',
  'waits_for_code', 'versions.patience',
}
local BY_KEY = { -- of Redis, when claiming. A name that ends in a colon takes each of the queues
  'dq:v1:flows', 'flow.limits', -- first, as it replaces the source that the last two put theirs in front of
  'suspended', 'leases.suspension',
  'dq:v1:releasing', 'dependents.release',
  'dq:v1:limiters-behind', 'jobs.limiter',
  'dq:v1:overshoot', 'jobs.full',
  'dq:v1:verdicts:', 'leases.terminations',
  'dq:v1:lacking:', 'versions.waiting_jobs',
  'dq:v1:suspects:', 'leases.suspects',
}
local BY_JOB = { -- the names of job.lua
  'not_before', 'dependents.delay',
  'key', 'flow.keys',
  'lane_entry', 'flow.keys',
  'asked_for_front', 'flow.keys',
  'hold', 'flow.holds',
  'crashes', 'leases.crashes',
  'debounce', 'debounce.runs',
  'progress', 'checkpoints.progress',
  'missing_code', 'versions.missing_code',
  'ran_by', 'versions.attempts',
  'rate_limit_key', 'jobs.limiter',
  'group_id', 'jobs.groups',
  'schedule', 'schedules.outcomes',
  'batch', 'batches.members',
}
local BY_OUTCOME = { -- the names of `Request` in commits.py
  'staged', 'jobs.staged',
  'commands', 'jobs.own_commands',
  'wait_until', 'versions.waiting_jobs',
  'hold', 'flow.holds',
  'has_progress', 'checkpoints.progress',
  'failure', 'failures.index',
  'attempt', 'jobs.history',
  'schedule', 'schedules.outcomes',
  'batch', 'batches.members',
}
-- stylua: ignore end

local for_all = {} -- those that every job of this script has

local function with(list, name)
  local module = require(name)
  if list[module] then return list[module] end -- jobs with the same features share one list
  local longer = { unpack(list) }
  longer[#longer + 1] = module
  for _, each in ipairs(longer) do
    longer[each] = longer
  end
  list[module] = longer
  return longer
end

local function with_those_of(list, record, choices)
  local needs_fields = false
  for i = 1, #choices, 2 do
    if record[choices[i]] then
      list, needs_fields = with(list, choices[i + 1]), needs_fields or not require(choices[i + 1]).ignores_finish
    end
  end
  return list, needs_fields
end

-- Gives a job its features. Returns whether its commit must read the job, even if that just finishes.
function features.attach(job, outcome)
  local list, needs_fields = for_all, false
  if job.is_special then
    list, needs_fields = with_those_of(for_all, job, BY_JOB)
  end
  job.features = outcome and with_those_of(list, outcome, BY_OUTCOME) or list
  return needs_fields
end

local TAKES_ANSWER = { is_closed = true, before_start = true, check = true, before_store = true }

local function run(list, point, ...)
  for i = 1, #list do
    local step = list[i][point]
    if step then
      local answer, detail = step(...)
      if answer and TAKES_ANSWER[point] then return answer, detail end
    end
  end
end

function features.run(point, job, ...)
  if not job.features then features.attach(job) end
  if job.features[1] then return run(job.features, point, job, ...) end
end

function features.run_for_all(point, ...)
  if for_all[1] then return run(for_all, point, ...) end
end

function features.catch_up()
  local has_more = false
  for _, module in ipairs(for_all) do
    has_more = module.catch_up and module.catch_up() or has_more
  end
  return has_more
end

function features.add(name) for_all = with(for_all, name) end

function features.add_for_lease(lease)
  for_all = with_those_of(with_those_of(for_all, args, BY_REQUEST), lease, BY_LEASE)
end

-- RQ keeps a job's dependents beside it, and one command shows whether any job of a commit has some.
function features.add_for_commit(ended)
  local keys = {}
  for i = 1, #ended do
    keys[i] = ended[i].hash .. ':dependents'
  end
  if call('EXISTS', unpack(keys)) > 0 then for_all = with(for_all, 'dependents.release') end
end

local function add_keys(keys, name, queues)
  if name:sub(-1) == ':' then
    for _, queue in ipairs(queues) do
      keys[#keys + 1] = rq .. name .. queue
    end
  else
    keys[#keys + 1] = rq .. name
  end
  return keys
end

-- Most round trips find none of these keys, which one command shows.
function features.add_for_claim(queues)
  local all = {}
  for i = 1, #BY_KEY, 2 do
    add_keys(all, BY_KEY[i], queues)
  end
  local left = call('EXISTS', unpack(all))
  for i = 1, #BY_KEY, 2 do
    local keys = left > 0 and add_keys({}, BY_KEY[i], queues) or NONE
    local found = keys[1] and call('EXISTS', unpack(keys)) or 0
    if found > 0 then for_all = with(for_all, BY_KEY[i + 1]) end
    left = left - found
  end
end

return features
