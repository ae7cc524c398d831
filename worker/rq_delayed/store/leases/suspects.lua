-- Jobs that wait for a process of their own: see crashes.lua.
--   suspects:<queue>   list of ids
local suspects = {}

local MOST_RETURNED = 1000

function suspects.before_claim(claim)
  for _, queue in ipairs(claim.most_starts > 0 and queues_with(dq .. 'suspects:', claim.queues) or NONE) do
    local key = dq .. 'suspects:' .. queue
    local has_some = (try('LLEN', key) or 0) > 0
    if has_some and claim.lease.takes_suspects then
      table.insert(require('jobs.claim').sources_of(claim, queue), 1, require('jobs.lists').source('suspects', key))
    elseif has_some and not require('jobs.features').run_for_all('is_closed', queue) then
      claim.reply.suspects_wait = true
    end
  end
end

-- Stock RQ knows only its own list, so suspects go back there when what may be our last worker leaves.
-- Returns how many did, and whether more may be left.
function suspects.return_to_lists(queues)
  local returned = 0
  for _, queue in ipairs(queues_with(dq .. 'suspects:', queues)) do
    local list = rq .. 'queue:' .. queue
    while fits(list, 'list') and try('LMOVE', dq .. 'suspects:' .. queue, list, 'RIGHT', 'LEFT') do
      returned = returned + 1
      if returned == MOST_RETURNED then return returned, true end
    end
  end
  return returned, false
end

return suspects
