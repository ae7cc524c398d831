-- What a job keeps from one attempt to the next: its checkpoint, and how often it was handed back.
-- They are fields of its hash, so they come with its claim and go with the job. But RQ leaves fields that it
-- doesn't know, also when it cancels, requeues or ends a job, or stores a new one under its id. So they are
-- stamped with times that RQ then changes, and a claim drops them if the stamp no longer fits.
--#use execution
local CHECKPOINT, HAND_BACKS = 'dq:v1:checkpoint', 'dq:v1:hand_backs'
local IN_VAIN = 'dq:v1:in_vain' -- the hand-backs since it last made progress
local ENQUEUED = 'dq:v1:enqueued_at' -- the stamp's second half. Empty while a retry is yet to be queued
-- In an execution's hash:
local BEGAN_AT = 'dq:v1:began_at' -- a digest of the checkpoint that it found, once it has saved another
local INTERRUPTED = 'dq:v1:interrupted'

local REPORT_FROM = 3 -- hand-backs in vain
local REPORTED = dq .. 'handed-back:' -- for each queue, a sorted set of those jobs by that number
local HAS_ENDED = {finished = true, failed = true, stopped = true, canceled = true}

local function stamp_of(created_at, ended_at)
  return (created_at or '') .. ' ' .. (ended_at or '')
end

local function stamp(job, is_retried)
  local created_at, ended_at, enqueued_at = unpack(call('HMGET', job, 'created_at', 'ended_at', 'enqueued_at'))
  call('HSET', job, STAMP, stamp_of(created_at, ended_at), ENQUEUED, not is_retried and enqueued_at or '')
end

local function is_current(job)
  local stamped, stamped_enqueued_at, status, created_at, ended_at, enqueued_at, due =
    unpack(try('HMGET', job, STAMP, ENQUEUED, 'status', 'created_at', 'ended_at', 'enqueued_at', DUE) or {})
  if not stamped or HAS_ENDED[status] or stamped ~= stamp_of(created_at, ended_at) then return false end
  local was_promoted = due and due ~= '' -- a timer queued it, and not a person
  return was_promoted or stamped_enqueued_at == '' or stamped_enqueued_at == enqueued_at
end

local function clear_in_vain(queue, id, job)
  if call('HDEL', job, IN_VAIN) == 1 then try('ZREM', REPORTED .. queue, id) end
end

-- For the claim of a job that has a stamp. Returns whether the job goes on from where it was.
local function resume_progress(queue, id, job)
  if is_current(job) then
    stamp(job)
    return true
  end
  clear_in_vain(queue, id, job)
  call('HDEL', job, CHECKPOINT, HAND_BACKS, STAMP, ENQUEUED)
  return false
end

local function save_checkpoint(queue, id, job, record, value)
  local before = call('HGET', job, CHECKPOINT) or ''
  if before == value then return end
  call('HSET', job, CHECKPOINT, value)
  if try('HSETNX', record, BEGAN_AT, redis.sha1hex(before)) == 1 then try('ZREM', REPORTED .. queue, id) end
  stamp(job)
end

local function count_hand_back(queue, id, job, record)
  try('HINCRBY', job, HAND_BACKS, 1)
  local began_at = try('HGET', record, BEGAN_AT)
  if began_at and began_at ~= redis.sha1hex(call('HGET', job, CHECKPOINT) or '') then
    return clear_in_vain(queue, id, job)
  end
  local in_vain = try('HINCRBY', job, IN_VAIN, 1) or 0
  if in_vain >= REPORT_FROM then try('ZADD', REPORTED .. queue, in_vain, id) end
end

-- Follows the writes of an outcome, which may have deleted the job.
local function settle_progress(queue, id, job, outcome)
  try('ZREM', REPORTED .. queue, id)
  local created_at, hand_backs = unpack(call('HMGET', job, 'created_at', HAND_BACKS))
  call('HDEL', job, CHECKPOINT, IN_VAIN, STAMP, ENQUEUED)
  if not created_at then return end
  if not HAS_ENDED[outcome.kind] and outcome.kind ~= 'repeated' then
    if outcome.checkpoint then call('HSET', job, CHECKPOINT, outcome.checkpoint) end
    stamp(job, true)
  elseif hand_backs then -- people can still see the count, under a stamp that fits no further run
    call('HSET', job, STAMP, stamp_of(created_at, 'over'))
  end
end
