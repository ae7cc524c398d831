#!lua flags=allow-oom
-- A step in closing a lease whose last job process has ended. A repeat does nothing.
-- args: id, cause, detail, worker_stays, is_draining.
args.had_company = args.cause == 'lapsed'
return require('leases.hand_back').close(args.id, args.cause, args.detail, args)
