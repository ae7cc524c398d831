#!lua flags=allow-oom
-- Leaves it to another job process to fail a job that will not stop. A repeat does nothing.
-- args: lease, execution, verdict, detail.
--#use hand_back

local lease = load_lease(args.lease)
if lease then
  hand_back(lease, {args.execution}, args.verdict, args.detail)
  save_lease(lease)
end
