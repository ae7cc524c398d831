#!lua flags=no-writes
-- Reads which jobs keep being handed back with no progress.
-- args: queues, most (to list of each).
local progress = require('checkpoints.progress')

local found = {}
for _, queue in ipairs(queues_with(progress.REPORTED, args.queues)) do
  local total, jobs = try('ZCARD', progress.REPORTED .. queue) or 0, {}
  local worst = total > 0 and call('ZREVRANGE', progress.REPORTED .. queue, 0, args.most - 1, 'WITHSCORES') or NONE
  for i = 1, #worst, 2 do
    if progress.is_current(require('jobs.job').read(worst[i])) then
      jobs[#jobs + 1] = named({ id = worst[i], count = tonumber(worst[i + 1]) })
    else
      total = total - 1 -- it was canceled or deleted, and a timer is about to drop it
    end
  end
  found[#found + 1] = named({ queue = queue, total = total, jobs = jobs })
end
return { queues = found }
