-- The next due time of a queue, or `at_most` if that is sooner.
local function next_due_of(queue, at_most)
  local upcoming = try('ZRANGEBYSCORE', rq .. 'scheduled:' .. queue, '(' .. exact(now), exact(at_most),
    'WITHSCORES', 'LIMIT', '0', '1')
  return upcoming and tonumber(upcoming[2]) or at_most
end
