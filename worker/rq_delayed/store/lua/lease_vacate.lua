#!lua flags=allow-oom
-- Hands back what a dead job process held, and keeps its lease for the next process.
-- args: id, turn, cause, detail.
-- Returns {how many jobs went back, the fate of each}.
-- Invariant: it counts as a turn, so it can't arrive late and take the next process's jobs, and no late turn
-- of the dead process can claim after it.
--#use lease hand_back

local lease = load_lease(args.id)
if not lease or args.turn <= lease.turn then return {0, {}} end
lease.turn = args.turn
local returned, fates = hand_back(lease, try('HKEYS', lease.held_key) or {}, args.cause, args.detail)
if holds(lease.held_key, 'hash') then save_lease(lease) end
pass_watch(lease)
return {returned, fates}
