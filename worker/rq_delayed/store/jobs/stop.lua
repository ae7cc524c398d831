#!lua flags=allow-oom
-- Stores that running jobs are to stop. The caller then tells their workers, which may be dead or not listening.
-- args: those of selection.lua.
local running = {}

local progress = require('jobs.selection').change_each(function(job)
  if not ((job.worker_name or job.attempt) and require('jobs.places').has(job, 'running')) then return false end
  if job.attempt then require('leases.terminations').ask_to_stop(job.id, job.attempt) end
  running[#running + 1] = named({ id = job.id, worker = job.worker_name })
  return true
end)
progress.running = running
return progress
