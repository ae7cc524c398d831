#!lua flags=allow-oom
-- Closes the lease of a job process that has ended. A repeat does nothing.
-- args: id, cause, detail.
-- Returns how many jobs went back.
--#use timestamp rate_limit lease registration execution hand_back close_lease

return close_lease(args.id, args.cause, args.detail)
