-- A job's key, by which it takes turns with the jobs of other keys.
local flows = require('flow.flow')
local keys = { ignores_finish = true }

-- The next round trip sorts it into its lane.
function keys.before_start(job)
  if job.key and job.place == 'list' and flows.mark_keyed(job.queue) then return 'retry' end
end

function keys.on_start(job)
  if job.lane_entry or job.asked_for_front then call('HDEL', job.hash, 'dq:v1:place', 'dq:v1:front') end
end

-- A claim would find out only when the job reached the list's head.
function keys.on_move(job, to)
  if job.key and to == 'list' then flows.mark_keyed(job.queue) end
end

return keys
