#!lua
-- Finds out whether Redis takes writes, and remembers when it was last short of memory.
-- With no flags in its first line, Redis refuses this script whenever it would refuse a write, though it
-- seldom makes one. Only an ACL is checked command by command, which the caller asks for with `needs`.
-- args: share (of its maxmemory that Redis uses; 0 with no limit, absent if unknown),
--       is_full (it has just refused this script), only_looks (it then remembers nothing).
-- Invariant: use that hovers around a threshold changes neither answer, and all timers give the same.

local NEARLY_FULL, NO_LONGER_NEARLY_FULL, HAS_ROOM = 0.8, 0.75, 0.9
-- How long it counts as full after a refusal: with room to spare, and without, or if that is unknown.
local SHORT_HOLD_SECONDS, LONG_HOLD_SECONDS = 3, 30

local state = dq .. 'state'
local remember = args.only_looks and function() end or try
local full_at, was_nearly_full = unpack(try('HMGET', state, 'full_at', 'nearly_full') or NONE)
if args.is_full then
  full_at = exact(now)
  remember('HSET', state, 'full_at', full_at)
end
local hold = args.share and args.share < HAS_ROOM and SHORT_HOLD_SECONDS or LONG_HOLD_SECONDS
local is_full = full_at and math.abs(now - full_at) < hold
if full_at and not is_full then remember('HDEL', state, 'full_at') end

local is_nearly_full = args.share and args.share >= (was_nearly_full and NO_LONGER_NEARLY_FULL or NEARLY_FULL)
if is_nearly_full and not was_nearly_full then remember('HSET', state, 'nearly_full', 1) end
-- A user that can't see the share leaves the mark to those that can.
if was_nearly_full and not is_nearly_full and args.share then remember('HDEL', state, 'nearly_full') end
return { is_full = is_full, is_nearly_full = is_nearly_full }
