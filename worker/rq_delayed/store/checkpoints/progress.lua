-- What a job keeps from one attempt to the next: its checkpoint, and how often it was handed back.
-- They are fields of its hash, so they come with its claim and go with the job. But RQ leaves fields that it
-- doesn't know, also when it cancels, requeues or ends a job. So they are stamped with times that RQ then changes,
-- and a claim drops them if the stamp no longer fits.
--   handed-back:<queue>   sorted set: job -> its hand-backs in vain, from REPORT_FROM on
local progress = { REPORTED = dq .. 'handed-back:' }

local CHECKPOINT, HAND_BACKS = 'dq:v1:checkpoint', 'dq:v1:hand_backs'
local IN_VAIN = 'dq:v1:in_vain' -- the hand-backs since it last made progress
local STAMP = 'dq:v1:stamp' -- "<created_at> <ended_at>"
local ENQUEUED = 'dq:v1:enqueued_at' -- the stamp's second half. Empty while a retry is yet to be queued
-- In an execution's hash:
local BEGAN_AT = 'dq:v1:began_at' -- a digest of the checkpoint that it found, once it has saved another
local INTERRUPTED = 'dq:v1:interrupted'
local SAVED = 'dq:v1:saved' -- the number of the latest save

local REPORT_FROM = 3
local HAS_ENDED = { finished = true, failed = true, stopped = true, canceled = true, repeated = true }

local function record_of(job) return rq .. 'execution:' .. job.execution end

local function stamp_of(created_at, ended_at) return (created_at or '') .. ' ' .. (ended_at or '') end

local function stamp(job, is_retried)
  local created_at, ended_at, enqueued_at = unpack(call('HMGET', job.hash, 'created_at', 'ended_at', 'enqueued_at'))
  call('HSET', job.hash, STAMP, stamp_of(created_at, ended_at), ENQUEUED, not is_retried and enqueued_at or '')
end

-- Whether a job would go on from where it was.
function progress.is_current(job)
  if not (job and job.progress) or HAS_ENDED[job.status] or job.progress ~= (job.ended_at or '') then return false end
  local enqueued_at = call('HGET', job.hash, ENQUEUED)
  return job.due ~= nil or enqueued_at == '' or enqueued_at == job.enqueued_at -- `due`: no person has queued it
end

function progress.has_checkpoint(job) return progress.is_current(job) and call('HEXISTS', job.hash, CHECKPOINT) == 1 end

local function clear_in_vain(job)
  call('HDEL', job.hash, IN_VAIN)
  try('ZREM', progress.REPORTED .. job.queue, job.id)
end

function progress.on_start(job)
  if progress.is_current(job) then return stamp(job) end
  clear_in_vain(job)
  call('HDEL', job.hash, CHECKPOINT, HAND_BACKS, STAMP, ENQUEUED)
  job.is_changed = true
end

-- A call that arrives late undoes no later one.
function progress.save(job, value, number)
  local record = record_of(job)
  if number <= (tonumber(try('HGET', record, SAVED) or 0) or 0) then return end
  try('HSET', record, SAVED, number)
  local before = call('HGET', job.hash, CHECKPOINT) or ''
  if before == value then return end
  call('HSET', job.hash, CHECKPOINT, value)
  if try('HSETNX', record, BEGAN_AT, redis.sha1hex(before)) == 1 then
    try('ZREM', progress.REPORTED .. job.queue, job.id)
  end
  stamp(job)
end

function progress.mark_interrupted(job) try('HSET', record_of(job), INTERRUPTED, 1) end

function progress.was_interrupted(job) return try('HEXISTS', record_of(job), INTERRUPTED) == 1 end

function progress.on_hand_back(job, was_interrupted)
  if was_interrupted or job.progress then stamp(job) end -- a producer's save() may have written older times
  if not was_interrupted then return end
  try('HINCRBY', job.hash, HAND_BACKS, 1)
  local began_at = try('HGET', record_of(job), BEGAN_AT)
  if began_at and began_at ~= redis.sha1hex(call('HGET', job.hash, CHECKPOINT) or '') then return clear_in_vain(job) end
  local in_vain = try('HINCRBY', job.hash, IN_VAIN, 1) or 0
  if in_vain >= REPORT_FROM then try('ZADD', progress.REPORTED .. job.queue, in_vain, job.id) end
end

-- The outcome may have deleted the job.
function progress.on_end(job, outcome)
  if outcome.kind == 'missing_code' or not outcome.has_progress then return end
  clear_in_vain(job)
  local created_at, hand_backs = unpack(call('HMGET', job.hash, 'created_at', HAND_BACKS))
  call('HDEL', job.hash, CHECKPOINT, STAMP, ENQUEUED)
  if not created_at then return end
  if not HAS_ENDED[outcome.kind] then
    if outcome.checkpoint then call('HSET', job.hash, CHECKPOINT, outcome.checkpoint) end
    stamp(job, true)
  elseif hand_backs then -- people can still see the count, under a stamp that fits no further run
    call('HSET', job.hash, STAMP, stamp_of(created_at, 'over'))
  end
end

-- A reported job may be canceled or deleted, or end under another worker.
function progress.sweep(queues)
  local left = 100
  for _, queue in ipairs(queues_with(progress.REPORTED, queues)) do
    for _, id in ipairs(left > 0 and try('ZRANDMEMBER', progress.REPORTED .. queue, left) or NONE) do
      if not progress.is_current(require('jobs.job').read(id)) then later('ZREM', progress.REPORTED .. queue, id) end
      left = left - 1
    end
  end
end

return progress
