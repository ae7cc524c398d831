#!lua flags=allow-oom
-- Notes that a worker of a version is alive, which keeps the version's record. A repeat does no harm.
-- args: resource, pool, version, passed, has_trial.
local record = require('versions.record')

local MOST_VERSIONS, JOBS_PER_CALL, TRIMS_PER_CALL = 100, 100, 5000

try('HSETNX', record.key('version', args), 'finished', 0)
try('HSET', record.key('version', args), 'pool', args.pool)
if args.passed then
  try('HSET', record.key('version', args), 'passed', 1)
  call('UNLINK', record.key('trial', args))
end
local missing = record.key('missing', args)
local overdue = try('ZCOUNT', missing, '-inf', exact(now))
if overdue and overdue > 0 then call('ZREMRANGEBYRANK', missing, 0, math.min(overdue, TRIMS_PER_CALL) - 1) end
-- A cancel leaves this set as it is, and so does a stock worker that runs the job.
for _, id in
  ipairs(overdue and args.has_trial and not args.passed and call('ZRANGE', missing, 0, JOBS_PER_CALL - 1) or NONE)
do
  local job = require('jobs.job').read(id)
  if job and (job.status == 'finished' or job.status == 'canceled') then
    require('versions.missing_code').forget(job, job.status == 'finished' and '')
  end
end
for _, kind in ipairs({ 'version', 'errors', 'trial', 'missing' }) do
  call('EXPIRE', record.key(kind, args), record.KEEP_SECONDS)
end

local versions = dq .. 'versions:' .. args.resource
if try('ZADD', versions, exact(now), args.version) then
  call('ZREMRANGEBYSCORE', versions, '-inf', second - record.KEEP_SECONDS)
  call('ZREMRANGEBYRANK', versions, 0, -MOST_VERSIONS - 1)
  call('EXPIRE', versions, record.KEEP_SECONDS)
end
