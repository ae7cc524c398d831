#!lua flags=allow-oom
-- Stores why a running job must fail. It does once the lease has handed it back. A repeat does nothing.
-- args: lease, execution, kind, detail, failed_tries.
-- Returns whether that failure could start a job which must not overlap this attempt: its retry, or one under the
-- same limit or debounce name.
local terminations = require('leases.terminations')

local lease, record = require('leases.lease').load(args.lease), rq .. 'execution:' .. args.execution
local job, queue = require('leases.executions').ensure_records(lease, args.execution)
if not (queue and call('TYPE', record).ok == 'hash') then return end

local is_new = call('HEXISTS', record, terminations.KIND) == 0
local tries = math.max(args.failed_tries, tonumber(call('HGET', record, terminations.TRIES)) or 0)
call('HSET', record, terminations.KIND, args.kind, terminations.DETAIL, args.detail, terminations.TRIES, tries)
if is_new and args.kind == 'timeout' and lease.version then
  require('versions.record').count_failure(lease, 'A job timed out: ' .. args.detail:match('[^\n]*'):sub(1, 800))
end

local retries, debounce = unpack(try('HMGET', job.hash, 'retries_left', 'dq:v1:debounce') or NONE)
local is_retried = args.kind ~= 'stopped' and (tonumber(retries) or 0) > 0
local has_slot = require('flow.slots').has(queue, args.execution) or call('HEXISTS', record, 'dq:v1:limit') == 1
return { could_overlap = (is_retried or has_slot or debounce) and true }
