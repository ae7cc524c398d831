#!lua flags=allow-oom
-- Stores why a running job must fail. It does once the lease has handed it back. A repeat does nothing.
-- args: lease, execution, verdict, detail, failed_tries.
-- Returns 1 if that failure could start a job which must not overlap this attempt: its retry, or one under the
-- same limit or debounce name.
--#use lease execution version

local lease, record = load_lease(args.lease), rq .. 'execution:' .. args.execution
local queue = lease and try('HGET', lease.held_key, args.execution)
if not (queue and call('TYPE', record).ok == 'hash') then return 0 end

local is_new = call('HEXISTS', record, VERDICT) == 0
local tries = math.max(args.failed_tries, tonumber(call('HGET', record, TRIES)) or 0)
call('HSET', record, VERDICT, args.verdict, DETAIL, args.detail, TRIES, tries)
if is_new and args.verdict == 'timeout' and lease.version then
  count_failure(lease, 'A job timed out: ' .. args.detail:match('[^\n]*'):sub(1, 800))
end

local job = rq .. 'job:' .. split(args.execution)
local retries, debounce = unpack(try('HMGET', job, 'retries_left', 'dq:v1:debounce') or {})
local is_retried = args.verdict ~= 'stopped' and (tonumber(retries) or 0) > 0
local has_slot = try('HEXISTS', dq .. 'slots:' .. queue, args.execution) == 1 or call('HEXISTS', record, LIMIT) == 1
return (is_retried or has_slot or debounce) and 1 or 0
