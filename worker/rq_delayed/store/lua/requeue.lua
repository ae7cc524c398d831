#!lua
-- Moves failed jobs back to their queue. RQ's own requeue takes two steps, and can lose a job between them.
-- args: queue, ids, marks (optional).
-- Returns {how many of the ids it has dealt with, how many jobs it moved}.
--#use enqueue execution failures selection

local failed, list = rq .. 'failed:' .. args.queue, rq .. 'queue:' .. args.queue
if not holds(failed, 'zset') then return refusal(failed) end
if not holds(list, 'list') then return refusal(list) end

local done, moved = 0, 0
for i, id in ipairs(args.ids) do
  if walked > MOST_WALKED then break end
  done = i
  local job = rq .. 'job:' .. id
  if is_as_selected(i) and call('ZREM', failed, id) == 1 then
    unindex_failure(args.queue, id)
    if call('TYPE', job).ok == 'hash' and not has_moved_on(args.queue, id, 'failed') then
      call('HSET', job, 'started_at', '', 'ended_at', '')
      call('HDEL', job, LACKED) -- it may wait for its code anew
      call('PERSIST', job)
      local result = enqueue(args.queue, id)
      if result == 'blocked' then put_off(args.queue, id) end
      if result == 'queued' or result == 'blocked' then moved = moved + 1 end
    end
  end
end
flush()
return {done, moved}
