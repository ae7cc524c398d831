-- Returns a line that says what jobs this Redis holds. ARGV: the key prefix.
local rq = ARGV[1] .. ':'
local waiting, scheduled, due, running = 0, 0, 0, 0
local function count(...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' and not reply.err:find('WRONGTYPE') then error(reply) end
  return tonumber(reply) or 0
end
for _, key in ipairs(redis.call('SMEMBERS', rq .. 'queues')) do
  local queue = key:sub(#(rq .. 'queue:') + 1)
  waiting = waiting + count('LLEN', key) + count('HGET', rq .. 'dq:v1:flow:' .. queue, 'sorted')
  scheduled = scheduled + count('ZCARD', rq .. 'scheduled:' .. queue)
  due = due + count('ZCOUNT', rq .. 'scheduled:' .. queue, '-inf', redis.call('TIME')[1])
  running = running + count('ZCARD', rq .. 'wip:' .. queue)
end
return string.format('Jobs waiting: %d. Scheduled: %d, of which %d are due. Running at the backup: %d.',
  waiting, scheduled, due, running)
