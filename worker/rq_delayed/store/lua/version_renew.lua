#!lua flags=allow-oom
-- Notes that a worker of a version is alive, which keeps the version's record. A repeat does no harm.
-- args: resource, pool, version, passed, has_trial.
-- Returns the bad keys.
--#use lacked
local MOST_VERSIONS, JOBS_PER_CALL = 100, 100
local KINDS = {'version', 'errors', 'trial', 'missing'}

try('HSETNX', version_key('version', args), 'finished', 0)
try('HSET', version_key('version', args), 'pool', args.pool)
if args.passed then
  try('HSET', version_key('version', args), 'passed', 1)
  call('DEL', version_key('trial', args))
end
local missing = version_key('missing', args)
if try('ZREMRANGEBYSCORE', missing, '-inf', exact(now)) and args.has_trial and not args.passed then
  -- A cancel leaves this set as it is, and so does a stock worker that runs the job.
  for _, id in ipairs(call('ZRANGE', missing, 0, JOBS_PER_CALL - 1)) do
    local status = try('HGET', rq .. 'job:' .. id, 'status')
    if status == 'finished' or status == 'canceled' then forget_lack(id, status == 'finished' and '') end
  end
end
for _, kind in ipairs(KINDS) do call('EXPIRE', version_key(kind, args), KEEP_SECONDS) end

local versions = dq .. 'versions:' .. args.resource
if try('ZADD', versions, exact(now), args.version) then
  call('ZREMRANGEBYSCORE', versions, '-inf', second - KEEP_SECONDS)
  call('ZREMRANGEBYRANK', versions, 0, -MOST_VERSIONS - 1)
  call('EXPIRE', versions, KEEP_SECONDS)
end
return bad_keys
