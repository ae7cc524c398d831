-- Hands back all that a lease holds and removes it. Returns how many jobs went back.
local function close_lease(id, cause, detail)
  call('ZREM', dq .. 'leases', id)
  local lease = load_lease(id)
  if not lease then return 0 end
  local returned = hand_back(lease, call('HKEYS', lease.held_key), cause, detail)
  -- This may be the last of our workers, and stock RQ knows only its own queue.
  for _, queue in ipairs(lease.queues) do
    while call('LMOVE', dq .. 'suspects:' .. queue, rq .. 'queue:' .. queue, 'RIGHT', 'LEFT') do
      returned = returned + 1
    end
  end
  call('DEL', lease.key)
  unregister(lease)
  pass_watch(lease)
  return returned
end
