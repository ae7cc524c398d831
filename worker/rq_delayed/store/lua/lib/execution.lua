-- An execution is RQ's record of one attempt, named "<job id>:<execution id>".
-- Our fields in a job's hash:
local CRASHES = 'dq:v1:crashes'
local ATTEMPT = 'dq:v1:attempt' -- the id of the latest execution that we claimed
local STAMP = 'dq:v1:stamp' -- it has a checkpoint, or was handed back: see progress.lua
-- Where its latest attempt ran. Other workers leave these behind, so they hold only while RAN_BY is its worker.
local POD, VERSION, RAN_BY = 'dq:v1:pod', 'dq:v1:version', 'dq:v1:ran_by'
local LACKED, PUT_BACK_UNTIL = 'dq:v1:lacked', 'dq:v1:put_back_until' -- see lacked.lua and put_back.lua
-- and in an execution's:
local VERDICT, DETAIL, TRIES = 'dq:v1:verdict', 'dq:v1:detail', 'dq:v1:tries'
local LIMIT = 'dq:v1:limit' -- its job's rate limit key
local JOB_CREATED = 'dq:v1:job_created_at' -- tells its job from a later one with the same id

local RELEASING = dq .. 'releasing' -- see dependents.lua

local function split(execution)
  return string.match(execution, '^(.*):([^:]*)$')
end

local function let_go(lease, execution)
  later('HDEL', lease.held_key, execution)
  later('SREM', lease.executions_key, execution)
end

local function erase_execution(queue, execution, id, execution_id)
  later('ZREM', rq .. 'wip:' .. queue, execution)
  call('DEL', rq .. 'execution:' .. execution)
  try('ZREM', rq .. 'executions:' .. id, execution_id)
end

-- Ends an execution, and leaves its job as it is.
local function discard(queue, execution, id, execution_id)
  local limit = try('HGET', rq .. 'execution:' .. execution, LIMIT) -- the job itself may be gone
  erase_execution(queue, execution, id, execution_id)
  if limit then
    --#use rate_limit
    leave_limiter(id, limit)
  end
end
