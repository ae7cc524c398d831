#!lua flags=allow-oom
-- Notes that a running job, which has waited for its code, has now been imported. A repeat does nothing.
-- args: execution.
local id, execution_id = require('leases.executions').split(args.execution)
local job = require('jobs.job').read(id)
if job and job.attempt == execution_id then
  require('versions.missing_code').forget(job, require('versions.attempts').version_of(job) or '')
end
