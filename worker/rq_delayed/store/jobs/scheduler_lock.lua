-- All timers hold RQ's scheduler lock under one token, so that a leftover stock scheduler stands down.
local lock = {}

local NAMES = { held = 'rq-delayed', taking_over = 'rq-delayed:taking-over' }
-- For an RQ that reads the lock's value as a process id. No process has these.
local NUMBERS = { held = '4194305', taking_over = '4194306' }

local LOCK_MS, RENEW_MS = 5000, 1000
-- A stock scheduler reads and then writes, and looks at its lock once a second. Promoting before it
-- has noticed could queue a job twice.
local STAND_DOWN_MS = 2000

function lock.key(queue) return rq .. 'scheduler-lock:' .. queue end

local function is(state, holder) return holder == NAMES[state] or holder == NUMBERS[state] end

function lock.tokens(as_pid) return as_pid and NUMBERS or NAMES end

-- RQ's `queue.scheduler_pid` follows the lock's value to this record. All timers write it, so it names one.
function lock.register(token, fields)
  local record = rq .. 'scheduler:' .. token
  if try('HSET', record, 'name', token, unpack(fields)) then call('PEXPIRE', record, LOCK_MS) end
end

function lock.has_our_token(queue) return is('held', try('GET', lock.key(queue))) end

-- Whether no stock scheduler can be at work on this queue.
function lock.is_ours(queue) return lock.has_our_token(queue) and call('PTTL', lock.key(queue)) <= LOCK_MS end

function lock.take(queue, tokens)
  local key = lock.key(queue)
  local holder = try('GET', key)
  local age = LOCK_MS - call('PTTL', key)
  -- Up to rq 2.10 the scheduler never stands down: it prolongs the lock whoever holds it. Then we do.
  if holder and (age < 0 or not (is('held', holder) or is('taking_over', holder))) then
    call('SET', key, tokens.taking_over, 'PX', LOCK_MS)
    return false
  end
  if is('taking_over', holder) and age < STAND_DOWN_MS then return false end
  if not holder or age >= RENEW_MS then call('SET', key, tokens.held, 'PX', LOCK_MS) end
  return true
end

return lock
