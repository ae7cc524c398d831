#!lua flags=allow-oom
-- Signs a timer off, so that a stock scheduler can start at once. Other timers take the locks again.
-- args: name, queues.
local lock = require('jobs.scheduler_lock')

try('ZREM', dq .. 'timers', args.name)
for _, queue in ipairs(args.queues) do
  if lock.has_our_token(queue) then call('DEL', lock.key(queue)) end
end
