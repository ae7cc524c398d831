#!lua flags=allow-oom
-- Signs a timer off, so that a stock scheduler can start at once. Other timers take the locks again.
-- args: name, queues.
--#use scheduler_lock

try('ZREM', dq .. 'timers', args.name)
for _, queue in ipairs(args.queues) do
  if try('GET', scheduler_lock(queue)) == TOKEN then call('DEL', scheduler_lock(queue)) end
end
