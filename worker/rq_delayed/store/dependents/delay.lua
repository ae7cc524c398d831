-- A job that has both parents and a due time waits for the parents first. Its `not_before` keeps the time meanwhile.
local places = require('jobs.places')
local delay = { ignores_finish = true }

local FIELD = 'dq:v1:not_before'

function delay.set(job, due) call('HSET', job.hash, FIELD, (job.created_at or '') .. ' ' .. due) end

-- A stock worker puts it on its queue when its last parent ends.
function delay.before_start(job)
  if (tonumber(job.not_before or '') or 0) <= now then return nil end
  if places.bad_key(job, 'scheduled') then return job.place and 'stall' end
  require('jobs.moves').schedule(job, job.not_before)
  return 'moved'
end

function delay.on_move(job, to)
  if to == 'scheduled' then call('HDEL', job.hash, FIELD) end
end

return delay
