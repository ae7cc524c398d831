#!lua flags=allow-oom
-- Makes a timer's schedules the group's, unless a live timer has newer ones.
--   schedules:<group>       hash: name -> JSON {digest, cursor, lastDue, lastJob, skipped}; times in ms.
--                           Everything due up to `cursor` has been dealt with.
--   schedules-lead:<group>  hash: generation and digest of the set in force. It expires with its last timer.
-- args: group, generation, digest (of the whole set), digests (by name, of the fields that a cursor depends on).
-- Returns whether this set is in force, and the schedules' hash.
-- Invariant: a cursor never moves back, and a schedule whose digest is new starts from now.

local LEAD_SECONDS = 3
-- In a rollout, a run may have fallen due that the old timers have not fired yet.
local HANDOVER_MS = 1000

local states, lead = dq .. 'schedules:' .. args.group, dq .. 'schedules-lead:' .. args.group
local generation, digest = unpack(call('HMGET', lead, 'generation', 'digest'))
if digest and digest ~= args.digest and tonumber(generation) >= args.generation then
  return { states = call('HGETALL', states) }
end
call('HSET', lead, 'generation', math.max(args.generation, tonumber(generation) or 0), 'digest', args.digest)
call('EXPIRE', lead, LEAD_SECONDS)

if digest ~= args.digest then
  local now_ms = math.floor(now * 1000)
  for _, name in ipairs(call('HKEYS', states)) do
    if not args.digests[name] then call('HDEL', states, name) end
  end
  for name, wanted in pairs(args.digests) do
    local stored = call('HGET', states, name)
    local state = stored and cjson.decode(stored) or { cursor = now_ms, skipped = 0 }
    if state.digest ~= wanted then
      state.digest, state.cursor = wanted, math.max(state.cursor, digest and now_ms - HANDOVER_MS or now_ms)
      call('HSET', states, name, cjson.encode(state))
    end
  end
end
return { is_in_force = true, states = call('HGETALL', states) }
