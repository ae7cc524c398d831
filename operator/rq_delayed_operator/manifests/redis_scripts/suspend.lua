#!lua flags=allow-oom
-- Keeps workers from starting jobs. Returns how many they still hold. ARGV: the key prefix.
local rq, held = ARGV[1] .. ':', 0
redis.call('SET', rq .. 'suspended', 1)
for _, lease in ipairs(redis.call('ZRANGE', rq .. 'dq:v1:leases', 0, -1)) do
  held = held + redis.call('HLEN', rq .. 'dq:v1:held:' .. lease)
end
return held
