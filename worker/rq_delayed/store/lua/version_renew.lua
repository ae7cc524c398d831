#!lua flags=allow-oom
-- Notes that a worker of a version is alive, which keeps the version's record. A repeat does no harm.
-- args: resource, version, passed.
-- Returns the bad keys.
--#use version
local KEEP_SECONDS, MOST_VERSIONS = 30 * 86400, 100
local KINDS = {'version', 'errors', 'trial', 'missing'}

try('HSETNX', version_key('version', args), 'finished', 0)
if args.passed then
  try('HSET', version_key('version', args), 'passed', 1)
  call('DEL', version_key('trial', args))
end
for _, kind in ipairs(KINDS) do call('EXPIRE', version_key(kind, args), KEEP_SECONDS) end

local versions = dq .. 'versions:' .. args.resource
if try('ZADD', versions, exact(now), args.version) then
  call('ZREMRANGEBYSCORE', versions, '-inf', second - KEEP_SECONDS)
  call('ZREMRANGEBYRANK', versions, 0, -MOST_VERSIONS - 1)
  call('EXPIRE', versions, KEEP_SECONDS)
end
return bad_keys
