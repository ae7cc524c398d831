#!lua flags=allow-oom
-- Closes a lease whose last job process has ended. A repeat does nothing.
-- args: id, cause, detail, worker_stays, is_draining.
-- Returns {how many jobs went back, the fate of each}.
--#use close_lease

local circumstances = {had_company = args.cause == 'lapsed', worker_stays = args.worker_stays, is_draining = args.is_draining}
return {close_lease(args.id, args.cause, args.detail, circumstances)}
