#!lua flags=allow-oom
-- Keeps workers from starting jobs. Returns how many they still hold. ARGV: the key prefix.
local rq, held = ARGV[1] .. ':', 0
redis.call('SET', rq .. 'suspended', 1)
for _, lease in ipairs(redis.call('ZRANGE', rq .. 'dq:v1:leases', 0, -1)) do
  held = held + redis.call('HLEN', rq .. 'dq:v1:held:' .. lease)
end
-- Stock workers have no lease. They keep their jobs' scores a minute or two ahead, and ours are a year ahead.
local now = tonumber(redis.call('TIME')[1])
for _, queue in ipairs(redis.call('SMEMBERS', rq .. 'queues')) do
  held = held + redis.call('ZCOUNT', rq .. 'wip:' .. queue:sub(#rq + #'queue:' + 1), now, now + 30 * 86400)
end
return held
