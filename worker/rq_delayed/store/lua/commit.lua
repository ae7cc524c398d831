#!lua
-- Runs the writes with which RQ's own code ends an attempt, if that attempt still owns its job.
-- args: lease, execution; and to commit, not just ask: outcome, seconds, lengths (of each command).
-- ARGV[2...]: the commands, one after another.
-- Returns owned (when only asked), committed, released (by an earlier call, whose reply was lost)
-- or disowned.
--#use timestamp rate_limit enqueue dependents lease execution

local lease = load_lease(args.lease)
if not lease then return 'disowned' end
local queue = call('HGET', lease.held_key, args.execution)
if not queue then return 'released' end

local id, execution_id = split(args.execution)
local job = rq .. 'job:' .. id
if not is_wanted(queue, args.execution, id) then
  let_go(lease, args.execution)
  discard(queue, args.execution, id, execution_id)
  save_lease(lease)
  return 'disowned'
end
if not args.lengths then return 'owned' end

local limit = call('HGET', job, 'rate_limit_key')
call('HDEL', job, CRASHES)
local first = 2
for _, length in ipairs(args.lengths) do
  call(unpack(ARGV, first, first + length - 1))
  first = first + length
end
let_go(lease, args.execution)
erase_execution(queue, args.execution, id, execution_id)
if limit then leave_limiter(id, limit) end
if call('HGET', job, 'status') == 'failed' then release_dependents_of_failed(id) end
count_attempt(queue, args.outcome, args.seconds)
save_lease(lease)
return 'committed'
