-- RQ's groups of jobs.
local groups = {}

function groups.on_move(job, to)
  if to == 'deleted' then try('SREM', rq .. 'group:' .. job.group_id, job.id) end
end

return groups
