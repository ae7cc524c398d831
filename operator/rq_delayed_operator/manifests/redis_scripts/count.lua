-- Returns a line that says what jobs this Redis holds. ARGV: the key prefix.
local rq = ARGV[1] .. ':'
local waiting, scheduled, due, running = 0, 0, 0, 0
local function count(...) return tonumber(redis.pcall(...)) or 0 end -- a key may be of the wrong type
for _, key in ipairs(redis.call('SMEMBERS', rq .. 'queues')) do
  local queue = key:sub(#(rq .. 'queue:') + 1)
  waiting = waiting + count('LLEN', key) + count('HGET', rq .. 'dq:v1:flow:' .. queue, 'sorted')
  scheduled = scheduled + count('ZCARD', rq .. 'scheduled:' .. queue)
  due = due + count('ZCOUNT', rq .. 'scheduled:' .. queue, '-inf', redis.call('TIME')[1])
  running = running + count('ZCARD', rq .. 'wip:' .. queue)
end
return string.format('Jobs waiting: %d. Scheduled: %d, of which %d are due. Running at the backup: %d.',
  waiting, scheduled, due, running)
