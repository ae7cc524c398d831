-- All timers hold RQ's scheduler lock under one token, so that a leftover stock scheduler stands down.
local lock = { TOKEN = 'rq-delayed', TAKING_OVER = 'rq-delayed:taking-over' }

local LOCK_MS, RENEW_MS = 5000, 1000
-- A stock scheduler reads and then writes, and looks at its lock once a second. Promoting before it
-- has noticed could queue a job twice.
local STAND_DOWN_MS = 2000

function lock.key(queue) return rq .. 'scheduler-lock:' .. queue end

-- RQ's `queue.scheduler_pid` follows the lock's value to this record. All timers write it, so it names one.
function lock.register(token, fields)
  local record = rq .. 'scheduler:' .. token
  if try('HSET', record, 'name', token, unpack(fields)) then call('PEXPIRE', record, LOCK_MS) end
end

-- Whether no stock scheduler can be at work on this queue.
function lock.is_ours(queue)
  return try('GET', lock.key(queue)) == lock.TOKEN and call('PTTL', lock.key(queue)) <= LOCK_MS
end

function lock.take(queue)
  local key = lock.key(queue)
  local holder = try('GET', key)
  local age = LOCK_MS - call('PTTL', key)
  -- The scheduler of rq 2.10 never stands down: it prolongs the lock whoever holds it. Then we do.
  if holder and (age < 0 or (holder ~= lock.TOKEN and holder ~= lock.TAKING_OVER)) then
    call('SET', key, lock.TAKING_OVER, 'PX', LOCK_MS)
    return false
  end
  if holder == lock.TAKING_OVER and age < STAND_DOWN_MS then return false end
  if not holder or age >= RENEW_MS then call('SET', key, lock.TOKEN, 'PX', LOCK_MS) end
  return true
end

return lock
