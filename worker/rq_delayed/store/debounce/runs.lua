-- Keeps two runs of one debounce name from overlapping.
--   debounce-calls:<queue>   hash: name -> "<when its first call was> <the job that waits>"
--   debounce-runs:<queue>    hash: name -> "<lease> <execution>" of its run
local runs = {}

local AGAIN_IN_SECONDS = 0.5

local function calls_of(queue) return dq .. 'debounce-calls:' .. queue end

local function runs_of(queue) return dq .. 'debounce-runs:' .. queue end

local function remove_if_its(key, job, name)
  if (try('HGET', key, job.debounce) or ''):match('^%S+ (.*)$') == name then call('HDEL', key, job.debounce) end
end

-- Returns the job of the last call with this name, where it still waits if it does, and when its first call was.
function runs.find_waiting(queue, name)
  local first_call, id = (try('HGET', calls_of(queue), name) or ''):match('^(%S+) (.*)$')
  local job = id and require('jobs.job').read(id, queue)
  local is_its = job and job.debounce == name and job.status ~= 'canceled'
  return job, is_its and require('jobs.places').find_waiting(job, job.status ~= 'queued' and 'list'), first_call
end

function runs.before_start(job)
  local lease_id, other = (try('HGET', runs_of(job.queue), job.debounce) or ''):match('^(%S+) (.*)$')
  flush() -- the other run may have been claimed in this very round trip
  if not (other and require('leases.lease').holds(lease_id, other)) then return nil end
  if require('jobs.places').bad_key(job, 'scheduled') then return nil end
  require('jobs.moves').schedule(job, exact(now + AGAIN_IN_SECONDS))
  return 'moved'
end

function runs.on_start(job, claim)
  remove_if_its(calls_of(job.queue), job, job.id)
  try('HSET', runs_of(job.queue), job.debounce, claim.lease.id .. ' ' .. job.execution)
end

function runs.on_end(job) remove_if_its(runs_of(job.queue), job, job.execution) end

function runs.on_move(job, to)
  if to == 'deleted' or to == 'canceled' then remove_if_its(calls_of(job.queue), job, job.id) end
end

function runs.sweep(queues)
  local sampling = require('jobs.sampling')
  for _, queue in ipairs(queues_with(runs_of(''), queues)) do
    sampling.sweep_hash(
      runs_of(queue),
      function(name, lease_id, execution)
        return not require('leases.lease').holds(lease_id, execution) and call('HDEL', runs_of(queue), name)
      end
    )
  end
  for _, queue in ipairs(queues_with(calls_of(''), queues)) do
    sampling.sweep_hash(calls_of(queue), function(name, _, id)
      local job = require('jobs.job').read(id)
      local is_waiting = job
        and job.debounce == name
        and job.status ~= 'started'
        and not require('jobs.places').has_ended(job)
      return not is_waiting and call('HDEL', calls_of(queue), name)
    end)
  end
end

return runs
