#!lua flags=allow-oom
-- Stores why a running job must fail, so that it does even if its process dies first. A repeat does nothing.
-- args: lease, execution, verdict, detail, failed_tries,
--       give_up (the job will not stop, so another job process must fail it).
--#use hand_back

local lease, record = load_lease(args.lease), rq .. 'execution:' .. args.execution
if not (lease and try('HGET', lease.held_key, args.execution)) then return end
if args.give_up then
  hand_back(lease, {args.execution}, args.verdict, args.detail)
  save_lease(lease)
end
if call('TYPE', record).ok == 'hash' then
  local tries = math.max(args.failed_tries, tonumber(call('HGET', record, TRIES)) or 0)
  call('HSET', record, VERDICT, args.verdict, DETAIL, args.detail, TRIES, tries)
end
