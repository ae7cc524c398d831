#!lua flags=allow-oom
-- Adds a member to a sorted set by time, and drops the oldest. It is bounded, so a full Redis takes it too.
-- args: key, member, most, seconds (for which a member is kept), and maybe `replaces`, an earlier member.
if not fits(args.key, 'zset') then return refusal(args.key) end

local time = args.replaces and call('ZSCORE', args.key, args.replaces)
if time then call('ZREM', args.key, args.replaces) end
call('ZADD', args.key, time or exact(now), args.member)
call('ZREMRANGEBYSCORE', args.key, '-inf', exact(now - args.seconds))
call('ZREMRANGEBYRANK', args.key, 0, -args.most - 1)
call('EXPIRE', args.key, args.seconds)
return {}
