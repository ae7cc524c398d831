-- How many of a queue's latest failures its index lacks. Equal sizes could hide those behind stale entries.
local function count_unindexed(queue)
  local lacked, latest = 0, try('ZRANGE', rq .. 'failed:' .. queue, -20, -1) or {}
  for _, entry in ipairs(#latest > 0 and try('HMGET', dq .. 'failures:' .. queue, unpack(latest)) or {}) do
    if not entry then lacked = lacked + 1 end
  end
  return lacked
end
