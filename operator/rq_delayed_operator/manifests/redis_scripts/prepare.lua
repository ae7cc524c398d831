-- Runs in the Redis that has loaded a backup. Makes it fit to be put in force, and returns notes on it.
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

local lines = {}
local expired = redis.call('INFO', 'persistence'):match('rdb_last_load_keys_expired:(%d+)') or '0'
if expired ~= '0' then
  lines[#lines + 1] = 'Keys that have expired since, such as locks, results and jobs with a ttl: ' .. expired .. '.'
end
for database in redis.call('INFO', 'keyspace'):gmatch('db([1-9]%d*):keys') do
  lines[#lines + 1] = 'The backup also has keys in database ' .. database .. ', which were not restored.'
end
return lines
