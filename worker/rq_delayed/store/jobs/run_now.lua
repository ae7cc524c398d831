#!lua
-- Puts scheduled jobs on their queue ahead of their time.
-- args: those of selection.lua.
local places = require('jobs.places')

local bad_key = places.bad_key(args, 'scheduled') or places.bad_key(args, 'list')
if bad_key then return refusal(bad_key) end

return require('jobs.selection').change_each(function(job)
  local due = try('ZSCORE', rq .. 'scheduled:' .. job.queue, job.id)
  if not due then return false end
  local is_stale = not job.status or places.is_stale(job, 'scheduled')
  local is_moved = not is_stale
    and require('jobs.moves').enqueue(job, require('jobs.job').keeps_its_turn(job, due) and due or nil)
  if is_stale or is_moved then places.remove(job, 'scheduled') end
  return is_moved
end)
