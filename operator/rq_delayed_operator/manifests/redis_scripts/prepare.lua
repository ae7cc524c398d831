-- Runs in the Redis that has loaded a backup. Makes it fit to be put in force, and returns what it holds.
-- ARGV: the key prefix, and the resource as namespace/name.
local rq, dq = ARGV[1] .. ':', ARGV[1] .. ':dq:v1:'

if redis.call('EXISTS', rq .. 'queues', dq .. 'state') == 0 then
  return redis.error_reply('ERR the backup has no queues under the key prefix "' .. ARGV[1] ..
    '" in database 0: give the resource the keyPrefix that the backup was made with')
end
redis.call('SET', rq .. 'suspended', 1)

-- Schedule cursors are kept under the resource's namespace and name, which may have been others.
local cursors, groups = dq .. 'schedules:' .. ARGV[2], redis.call('KEYS', dq .. 'schedules:*')
if #groups == 1 then redis.call('RENAME', groups[1], cursors) end

local waiting, scheduled, due, running = 0, 0, 0, 0
local function count(...) return tonumber(redis.pcall(...)) or 0 end -- a key may be of the wrong type
for _, key in ipairs(redis.call('SMEMBERS', rq .. 'queues')) do
  local queue = key:sub(#(rq .. 'queue:') + 1)
  waiting = waiting + count('LLEN', key)
  scheduled = scheduled + count('ZCARD', rq .. 'scheduled:' .. queue)
  due = due + count('ZCOUNT', rq .. 'scheduled:' .. queue, '-inf', redis.call('TIME')[1])
  running = running + count('ZCARD', rq .. 'wip:' .. queue)
end

local lines = {string.format('Restored. Jobs waiting: %d. Scheduled: %d, of which %d are due. Running at the backup: %d.',
  waiting, scheduled, due, running)}
local expired = redis.call('INFO', 'persistence'):match('rdb_last_load_keys_expired:(%d+)') or '0'
if expired ~= '0' then
  lines[#lines + 1] = 'Keys that have expired since, such as results and jobs with a ttl: ' .. expired .. '.'
end
for database in redis.call('INFO', 'keyspace'):gmatch('db([1-9]%d*):keys') do
  lines[#lines + 1] = 'The backup also has keys in database ' .. database .. ', which were not restored.'
end
return lines
