-- Keeps two runs of one debounce name from overlapping. debounce.lua describes the records.
--#use job_key
local AGAIN_IN_SECONDS = 0.5

-- For a job that is about to start as `execution`. Returns false if it must wait, and has been scheduled again.
local function begin_debounced_run(lease, queue, id, stamped, created_at, execution, limit)
  local name = if_current(stamped, created_at)
  if not name then return true end
  local runs, calls = dq .. 'debounce-runs:' .. queue, dq .. 'debounce-calls:' .. queue
  local other_lease, other = string.match(try('HGET', runs, name) or '', '^(%S+) (.*)$')
  flush() -- the other run may have been claimed in this very turn
  if other and try('HEXISTS', dq .. 'held:' .. other_lease, other) == 1
    and try('ZADD', rq .. 'scheduled:' .. queue, exact(now + AGAIN_IN_SECONDS), id) then
    call('HSET', rq .. 'job:' .. id, 'status', 'scheduled')
    call('PERSIST', rq .. 'job:' .. id)
    if limit then -- the timer takes it through RQ's rate limiter again, where it would wait behind itself
      --#use rate_limit
      leave_limiter(id, limit)
    end
    return false
  end
  if string.match(try('HGET', calls, name) or '', '^%S+ (.*)$') == id then call('HDEL', calls, name) end
  try('HSET', runs, name, lease.id .. ' ' .. execution)
  return true
end
