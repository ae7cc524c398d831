#!lua flags=allow-oom
-- Takes a job that has been canceled out of its lane, which RQ's cancel doesn't know.
-- args: queue, id.
--#use lanes

if try('HGET', rq .. 'job:' .. args.id, 'status') == 'canceled' then remove_from_lane(args.queue, args.id) end
