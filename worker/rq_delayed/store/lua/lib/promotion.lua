-- Moves due jobs from RQ's scheduled sets to its queues.
-- Invariant: a job is never promoted before its due time, and is in the set or the queue, never both.
--#use enqueue

-- Returns how many ids it took from the set. Adds those that led to no job to `missing`.
local function promote_between(queue, from, to, most, missing)
  local scheduled = rq .. 'scheduled:' .. queue
  local due = most > 0 and try('ZRANGEBYSCORE', scheduled, from, to, 'WITHSCORES', 'LIMIT', '0', most) or {}
  if #due > 0 and not holds(rq .. 'queue:' .. queue, 'list') then return 0 end
  for i = 1, #due, 2 do
    local id = due[i]
    local result = enqueue(queue, id, due[i + 1])
    if result == 'blocked' then put_off(queue, id) else later('ZREM', scheduled, id) end
    if result == 'missing' then
      missing[#missing + 1] = id
      count(dq .. 'stats:' .. queue, 'missing', 1)
    end
  end
  return #due / 2
end

-- Stock RQ drops the fraction of a due time, so a score of this whole second may mean any moment of it: it waits
-- for the next. Our own scores always have a fraction.
local function promote(queue, most, missing)
  local taken = promote_between(queue, '-inf', '(' .. clock[1], most, missing)
  return taken + promote_between(queue, '(' .. clock[1], exact(now), most - taken, missing)
end
