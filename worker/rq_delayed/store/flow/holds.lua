-- A snoozed job may hold back its key or its queue. The hold is the job's, and lasts while the job is scheduled
-- for that time, however late the timer is.
--   holds:<queue>   sorted set, by text: "<q, or k and the key>\n<due time>\n<job id>". The job's field has the same
-- The times `held_until` and `keys_held_until` of a flow, and `held_until` of a key's state, are holds that were
-- stored without their job. Those last until that time. A queue's hold is stored that way too, for readers of only
-- that field. It then equals `held_by_job`, and counts for nothing here.
local flows = require('flow.flow')
local holds = {}

local FIELD = 'dq:v1:hold'
local LATE_MICROSECONDS = 250000 -- until the next look at a job that is overdue. Our own timer's move ends that wait
local SPARE_SECONDS = 86400 -- after the last is due, the holds expire: their flow may have been removed
local HOLDS_SAMPLED, looks_left = 20, 200

local function key_of(queue) return dq .. 'holds:' .. queue end

-- Its due time, if its job still waits for that.
function holds.due_of(queue, hold)
  local due, id = hold:match('^[^\n]*\n([^\n]*)\n(.*)$')
  local is_scheduled = due and tonumber(try('ZSCORE', rq .. 'scheduled:' .. queue, id) or '') == tonumber(due)
  return is_scheduled and (try('HGET', rq .. 'job:' .. id, 'status') or 'canceled') ~= 'canceled' and tonumber(due)
end

local function end_without_job(flow, key)
  if not key then return flow.held_until end
  local state = flow.keys_held_until > flows.CLOCK and require('flow.rules').key_state(flow, key)
  return math.min(tonumber(state and try('HGET', state, 'held_until') or '') or 0, flow.keys_held_until)
end

-- When the last hold on a key ends, or with no key on the queue, by the flow's clock.
function holds.end_of(flow, key)
  local scope, ends = key and 'k' .. key or 'q', end_without_job(flow, key) + flow.skew
  local before = '(' .. scope .. '\v'
  while flow.has_holds do
    local hold = (
      try('ZRANGE', key_of(flow.queue), before, '[' .. scope .. '\n', 'BYLEX', 'REV', 'LIMIT', 0, 1) or NONE
    )[1]
    if not hold then break end
    local due = looks_left <= 0 and now or holds.due_of(flow.queue, hold)
    if due then
      return math.max(ends, due > now and math.ceil(due * 1e6) + flow.skew or flow.now + LATE_MICROSECONDS)
    end
    if not only_reads then call('ZREM', key_of(flow.queue), hold) end
    before, looks_left = '(' .. hold, looks_left - 1
  end
  return ends
end

function holds.remove(flow, hold)
  if try('ZREM', key_of(flow.queue), hold) ~= 1 then return end
  local key = hold:match('^k([^\n]*)')
  if key then flows.wake_key(flow, key) end
  flow.queue_held_until = nil
  if call('EXISTS', key_of(flow.queue)) == 0 then
    flow.has_holds = nil
    call('HDEL', flow.key, 'has_holds', 'held_by_job')
    if flow.held_until == 0 then call('HDEL', flow.key, 'held_until') end
    flow.held_by_job = 0
  end
  flows.announce_opening(flow.queue)
end

-- For a worker, while no timer or scheduler runs: nothing else would end the holds, and other jobs wait for that.
function holds.promote_overdue(queue)
  for _, hold in ipairs(try('ZRANDMEMBER', key_of(queue), HOLDS_SAMPLED) or NONE) do
    local due = holds.due_of(queue, hold)
    local job = due and due <= now and require('jobs.job').read(hold:match('^[^\n]*\n[^\n]*\n(.*)$'), queue)
    if job and require('jobs.moves').enqueue(job, exact(due)) then require('jobs.places').remove(job, 'scheduled') end
  end
end

-- For `resume`.
function holds.remove_all(flow)
  call('UNLINK', key_of(flow.queue))
  call('HDEL', flow.key, 'has_holds', 'held_by_job', 'held_until', 'keys_held_until')
end

function holds.before_store(job, outcome) job.keeps_slot = outcome.hold ~= nil end

function holds.on_end(job, outcome)
  local flow = outcome.hold and outcome.delay and not outcome.commands and flows.load(job.queue)
  if not (flow and try('SADD', flows.ALL, job.queue)) then return end
  local due = exact(now + outcome.delay)
  local hold = (outcome.hold == 'queue' and 'q' or 'k' .. (job.key or '')) .. '\n' .. due .. '\n' .. job.id
  if not try('ZADD', key_of(job.queue), 0, hold) then return end
  local seconds = math.ceil(outcome.delay) + SPARE_SECONDS
  if call('PTTL', key_of(job.queue)) < 1000 * seconds then call('EXPIRE', key_of(job.queue), seconds) end
  call('HSET', job.hash, FIELD, hold, 'dq:v1:put_back_until', due) -- it keeps its turn
  flow.has_holds, flow.queue_held_until = flow.has_holds == 'key' and 'key' or outcome.hold, nil
  call('HSET', flow.key, 'has_holds', flow.has_holds)
  if outcome.hold ~= 'queue' then
    flows.mark_keyed(job.queue)
  elseif due * 1e6 > math.max(flow.held_until, flow.held_by_job) then
    flow.held_by_job = math.ceil(due * 1e6)
    call('HSET', flow.key, 'held_until', flows.whole(flow.held_by_job), 'held_by_job', flows.whole(flow.held_by_job))
  end
  flows.announce_opening(job.queue) -- the watcher learns the time
end

function holds.on_move(job, to)
  local hold = job.hold
  local flow = hold and flows.load(job.queue)
  if not flow then return end
  job.hold = nil
  call('HDEL', job.hash, FIELD)
  if to == 'list' and flow.sorted > 0 then -- it must be in its lane before the others of its key may go
    flush()
    require('flow.lanes').sort(flow, 1)
  end
  holds.remove(flow, hold)
end

-- RQ's own tools have queued it.
function holds.on_start(job) holds.on_move(job, 'running') end

return holds
