#!lua
-- Moves failed jobs back to their queue. RQ's own requeue takes two steps, and can lose a job between them.
-- args: queue, ids.
-- Returns how many it moved.
--#use timestamp rate_limit enqueue

local moved = 0
for _, id in ipairs(args.ids) do
  local job = rq .. 'job:' .. id
  if call('ZREM', rq .. 'failed:' .. args.queue, id) == 1 and call('EXISTS', job) == 1 then
    call('HSET', job, 'started_at', '', 'ended_at', '')
    call('PERSIST', job)
    if enqueue(args.queue, id) then moved = moved + 1 end
  end
end
flush()
return moved
