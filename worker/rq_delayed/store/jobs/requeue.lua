#!lua
-- Moves failed jobs back to their queue. RQ's own requeue takes two steps, and can lose a job between them.
-- args: those of selection.lua.
local jobs, places, selection = require('jobs.job'), require('jobs.places'), require('jobs.selection')

local bad_key = places.bad_key(args, 'failed') or places.bad_key(args, 'list')
if bad_key then return refusal(bad_key) end

return selection.change_each(function(job)
  local _, was_there = selection.take_ended(job, 'failed')
  if not was_there then return false end
  call('HSET', job.hash, 'started_at', '', 'ended_at', '')
  call('HDEL', job.hash, 'dq:v1:lacked') -- it may wait for its code anew
  job.ended_at = nil
  jobs.persist(job)
  require('jobs.moves').enqueue_or_put_off(job)
  return true
end)
