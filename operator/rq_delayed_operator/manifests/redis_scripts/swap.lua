#!lua flags=allow-oom
-- A restore's steps in the live Redis.
-- ARGV: the step (begin, commit or abandon), the spare database, the key prefix, yes for --replace, and the
--       resource as namespace/name.
-- Invariant: only `commit` writes to database 0, and it does so at one instant, after its last check.
local step, spare, may_replace = ARGV[1], ARGV[2], ARGV[4] == 'yes'
local rq, dq = ARGV[3] .. ':', ARGV[3] .. ':dq:v1:'
local MARK = 'rq-delayed:restoring' -- in the spare database, while what it holds is ours

local function refusal(text) return redis.error_reply('ERR ' .. text) end

local function starts(key, prefix) return key:sub(1, #prefix) == prefix end

-- Idle timers and workers write keys too, which are no loss.
local function what_would_be_lost()
  local cursor = '0'
  repeat
    local found = redis.call('SCAN', cursor, 'COUNT', 1000)
    cursor = found[1]
    for _, key in ipairs(found[2]) do
      if starts(key, rq .. 'job:') then return 'jobs' end
      if not starts(key, rq) then return "keys that are not RQ's" end
    end
  until cursor == '0'
end

-- Redis can't roll a script back, and hardening guides have people rename FLUSHDB away.
for _, command in ipairs({{'FLUSHDB'}, {'SWAPDB', 0, spare}, {'HSET', MARK, 1, 1}, {'EXPIRE', MARK, 1}, {'DEL', MARK}}) do
  local is_known, is_allowed = pcall(redis.acl_check_cmd, unpack(command))
  if not (is_known and is_allowed) then return refusal('a restore needs ' .. command[1] .. ', which this Redis refuses') end
end

redis.call('SELECT', spare)
local is_ours = redis.call('EXISTS', MARK) == 1
if is_ours and step ~= 'commit' then redis.call('FLUSHDB', 'SYNC') end
if step == 'abandon' then return end
if step == 'begin' and redis.call('DBSIZE') > 0 then
  return refusal('a restore needs database ' .. spare .. ' to itself, but that holds keys')
end
if step == 'commit' and not is_ours then return refusal('database ' .. spare .. ' was emptied during the restore') end

redis.call('SELECT', 0)
local loss = not may_replace and what_would_be_lost()
if loss then return refusal('this Redis holds ' .. loss .. ': to discard them for the backup, add --replace') end

if step == 'begin' then
  redis.call('SELECT', spare)
  return redis.call('SET', MARK, 1)
end

local is_alive = {}
for _, lease in ipairs(redis.call('ZRANGE', dq .. 'leases', 0, -1)) do is_alive[lease] = true end
redis.call('SELECT', spare)

-- A timer hands back the jobs of workers that have gone since the backup. As after a drain, it is to count no crash.
for _, lease in ipairs(redis.call('ZRANGE', dq .. 'leases', 0, -1)) do
  if not is_alive[lease] and redis.call('EXISTS', dq .. 'lease:' .. lease) == 1 then
    redis.call('HSET', dq .. 'lease:' .. lease, 'draining', 1)
  end
end

-- The backup may have other definitions of the resource's schedules, and their next times under another name.
-- A running timer writes its own again once another timer has had newer schedules, so for a moment we pose as that one.
local lead = dq .. 'schedules-lead:' .. ARGV[5]
redis.call('HSET', lead, 'generation', 2 ^ 40, 'digest', 'restored')
redis.call('EXPIRE', lead, 3)

redis.call('DEL', MARK)
redis.call('SWAPDB', 0, spare)
redis.call('SELECT', spare)
return redis.call('FLUSHDB', 'ASYNC')
