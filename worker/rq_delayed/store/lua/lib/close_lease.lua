--#use lease registration hand_back

-- Stock RQ knows only its own queue, so suspects go back there when what may be our last worker leaves.
local function return_suspects(queues)
  local returned = 0
  for _, queue in ipairs(with_key(dq .. 'suspects:', queues)) do
    local suspects, list = dq .. 'suspects:' .. queue, rq .. 'queue:' .. queue
    while holds(list, 'list') and try('LMOVE', suspects, list, 'RIGHT', 'LEFT') do returned = returned + 1 end
  end
  return returned
end

-- Hands back all that a lease holds and removes it. Returns what hand_back does.
-- `circumstances`: had_company (other jobs died with its own), worker_stays (and will take the suspects),
-- is_draining (which the lease may also have been told before).
local function close_lease(id, cause, detail, circumstances)
  try('ZREM', dq .. 'leases', id)
  local lease = load_lease(id)
  if not lease then return 0, {} end
  lease.had_company = circumstances.had_company
  lease.is_draining = circumstances.is_draining or call('HEXISTS', lease.key, 'draining') == 1
  if lease.is_draining and cause == 'lapsed' then detail = 'its worker was killed or lost while it drained' end
  local returned, fates = hand_back(lease, try('HKEYS', lease.held_key) or {}, cause, detail)
  if not circumstances.worker_stays then returned = returned + return_suspects(lease.queues) end
  call('DEL', lease.key)
  unregister(lease)
  pass_watch(lease)
  return returned, fates
end
