#!lua flags=allow-oom
-- RQ's `Queue.delete()` takes a queue off its set of queues, and leaves its scheduled and keyed jobs and
-- its schedules, which still run. This puts such a queue back, in a step through the workers.
-- args: cursor.
local times = require('schedules.times')
local cursor, workers = unpack(try('SSCAN', rq .. 'workers', args.cursor, 'COUNT', 50) or { '0', NONE })
local is_seen = {}
for _, worker in ipairs(workers) do
  local queues = worker:sub(1, #rq) == rq and try('HGET', worker, 'queues') or ''
  for queue in (is_seen[queues] and '' or queues):gmatch('[^,]+') do
    if call('EXISTS', rq .. 'scheduled:' .. queue, dq .. 'turns:' .. queue, times.key(queue)) > 0 then
      try('SADD', rq .. 'queues', rq .. 'queue:' .. queue)
    end
  end
  is_seen[queues] = true
end
return { cursor = cursor }
