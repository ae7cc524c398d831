-- An attempt is terminated when it ends without the job's own say: by a timeout, a stop or a crash.
-- Its failure needs the job's callbacks, so its execution waits for a job process to take it over.
--   verdicts:<queue>   list: those executions
--   stops:<lease>      set: the executions that a person has stopped, which each renewal tells the worker
local jobs, executions = require('jobs.job'), require('leases.executions')
-- In an execution's hash: why it was terminated, and how often recording that has failed.
local terminations = { KIND = 'dq:v1:verdict', DETAIL = 'dq:v1:detail', TRIES = 'dq:v1:tries' }

local MOST_LOOKS, STOPS_SECONDS = 200, 86400

local function take_over(claim, queue, execution)
  local answer, job = executions.ownership(claim.lease, queue, execution)
  if answer ~= 'owned' then return executions.close(job) end
  executions.hold(claim.lease, job)
  try('SREM', dq .. 'stops:' .. claim.lease.id, execution)
  local whole, record = jobs.read_whole(job.id), try('HGETALL', executions.key(job)) or {}
  table.insert(claim.reply.claims, { execution, queue, whole.fields, whole.left_out or NONE, record })
end

function terminations.before_claim(claim)
  local looks = 0
  for _, queue in ipairs(claim.is_suspended and NONE or queues_with(dq .. 'verdicts:', claim.queues)) do
    while #claim.reply.claims < claim.want and fits(rq .. 'wip:' .. queue, 'zset') do
      claim.has_more, looks = looks == MOST_LOOKS, looks + 1
      if claim.has_more then return end
      local execution = try('LPOP', dq .. 'verdicts:' .. queue)
      if not execution then break end
      if executions.split(execution) then take_over(claim, queue, execution) end
    end
  end
end

-- Whatever becomes of the worker, the job then ends as stopped, unless it has ended first.
function terminations.ask_to_stop(id, execution_id)
  local execution = id .. ':' .. execution_id
  local record, lease_id = rq .. 'execution:' .. execution, executions.claimed_by(execution)
  local stops, lease = dq .. 'stops:' .. lease_id, require('leases.lease').load(lease_id)
  executions.ensure_records(lease, execution)
  if call('TYPE', record).ok ~= 'hash' then return end
  call('HSET', record, terminations.KIND, 'stopped', terminations.DETAIL, 'a stop command was sent')
  if try('SADD', stops, execution) then call('EXPIRE', stops, STOPS_SECONDS) end
end

-- Adds to `found` the executions that a lease must stop.
function terminations.find_stops(lease, found)
  local stops = dq .. 'stops:' .. lease.id
  for _, execution in ipairs(try('SRANDMEMBER', stops, MOST_LOOKS) or NONE) do
    if try('HEXISTS', lease.executions_key, execution) == 1 then
      found[#found + 1] = named({ lease = lease.id, execution = execution })
    else
      call('SREM', stops, execution)
    end
  end
end

return terminations
