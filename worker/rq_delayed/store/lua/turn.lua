#!lua
-- A job process's turn: commits a batch of outcomes, releases dependents and claims jobs, in one round trip.
-- args: lease, turn, requests (see lib/commit.lua), want, queues (in the order to try), rotates, was_waiting,
--       only_verdicts (start no job),
--       due ('now' or 'later', if the last turn gave a due time),
--       known (when in doubt): every execution that the process knows it holds,
--       is_full and default_result_ttl (when Redis is at its maxmemory).
-- Returns its own number, and then the fields of `Turn` in turns.py.
-- Invariants: only the lease that holds an execution records it, and only once. A request that arrives
-- after its successor does nothing, and what a lost reply claimed is handed back on the next turn.
--#use lease commit claim
local LOOK_AHEAD_SECONDS = 1 -- a watcher takes a turn at least this often

local lease = load_lease(args.lease)
-- A request would stop the script at that key before any write.
if not lease or (#args.requests == 0 and not holds(lease.held_key, 'hash')) then
  return {args.turn, 'gone', exact(now), {}, {}, {}, 0, 0, {}, {}, {}, {}, '', '', bad_keys}
end
if args.turn <= lease.turn then return redis.error_reply('ERR a later turn has overtaken this one') end
lease.turn = args.turn

local answers, rejections, want = {}, {}, args.want
if args.requests[1] then
  local executions = {}
  for i, request in ipairs(args.requests) do
    executions[i] = request.execution
    if request.commands then require_rights(request.commands) end
  end
  for i, queue in ipairs(call('HMGET', lease.held_key, unpack(executions))) do
    answers[i], rejections[#rejections + 1] = commit(lease, args.requests[i], queue)
  end
end
if lease.version and #answers > 0 then
  --#use version
  -- On trial, what it can't import counts only once another version has imported it: see lacked.lua.
  local successes = 0
  for i, request in ipairs(args.requests) do
    if answers[i] == 'recorded' or answers[i] == 'superseded' then
      if SUCCEEDED[request.kind] then
        successes = successes + 1
      elseif request.error and request.kind ~= 'put_back' and not (request.lacks_code and is_on_trial(lease)) then
        if successes > 0 then count_successes(lease, successes) end
        successes = 0
        count_failure(lease, request.error)
      end
    end
  end
  if successes > 0 then count_successes(lease, successes) end
end

if args.known then
  --#use hand_back
  flush()
  local known, strays = {}, {}
  for _, execution in ipairs(args.known) do known[execution] = true end
  for _, execution in ipairs(call('HKEYS', lease.held_key)) do
    if not known[execution] then strays[#strays + 1] = execution end
  end
  hand_back(lease, strays, 'unstarted', '')
end

-- This spares a due job the wake-ups of a timer and of a listener. Only beside a timer of ours, whose lock keeps
-- a stock scheduler from queueing the same job.
local gone_when_due = {}
if args.due == 'now' and want > 0 then
  --#use promotion scheduler_lock
  local most = want
  for _, queue in ipairs(with_key(rq .. 'scheduled:', args.queues)) do
    if most > 0 and is_lock_ours(queue) then most = most - promote(queue, most, gone_when_due) end
  end
end

-- Most turns find none of these keys, which one command shows.
local rare = {rq .. 'suspended', RELEASING, dq .. 'flows'}
for _, queue in ipairs(want > 0 and args.queues or {}) do
  rare[#rare + 1], rare[#rare + 2] = dq .. 'verdicts:' .. queue, dq .. 'suspects:' .. queue
  rare[#rare + 1] = dq .. 'lacking:' .. queue
end
local rare_keys = call('EXISTS', unpack(rare))
local has_flows = rare_keys > 0 and call('EXISTS', rare[3]) == 1
local any_rare = rare_keys > (has_flows and 1 or 0)
local is_releasing = false
if any_rare then
  --#use dependents
  is_releasing = release_dependents()
end
flush() -- so that retries and dependents can be claimed at once

local gates, finish_gates = NONE, nil
if has_flows then
  --#use gate
  local freed = {}
  for execution, queue in pairs(committed) do
    if free_slot(queue, execution) then freed[queue] = true end
  end
  gates = open_gates(args.queues, lease)
  finish_gates = function(is_watcher) return close_gates(gates, freed, is_watcher) end
end

local state, found = 'more', {claims = {}, stalled = {}, missing = {}}
if args.only_verdicts then
  found = claim(lease, args.queues, want, any_rare, gates, 0)
elseif want > 0 and any_rare and call('EXISTS', rare[1]) == 1 then
  state = 'suspended'
elseif want > 0 and (lease.trial_failures or 0) > 0 then
  --#use trial
  local room, is_probe = trial_room(lease)
  found = claim(lease, args.queues, want, any_rare, gates, room)
  if room then note_admitted(lease, found.claims, is_probe) end
  if room == 0 and #found.claims == 0 then state = 'capped' end
elseif want > 0 then
  found = claim(lease, args.queues, want, any_rare, gates)
end

for _, id in ipairs(gone_when_due) do table.insert(found.missing, id) end

-- With slots to spare it passes the watch on, so that jobs spread over the idle processes, if there are any.
local asks_to_watch = found.ran_out and not lease.solo
  and (#found.claims == 0 or try('SCARD', rq .. 'workers:' .. args.queues[1]) == 1)
if found.ran_out then state = asks_to_watch and take_watch(lease) and 'watch' or 'wait' end
if not asks_to_watch and (found.ran_out or args.was_waiting or state == 'capped') and state ~= 'suspended' then
  pass_watch(lease, has_flows or args.due)
end

local due_in = ''
if state == 'watch' then
  --#use next_due scheduler_lock
  local soonest = now + LOOK_AHEAD_SECONDS
  for _, queue in ipairs(with_key(rq .. 'scheduled:', args.queues)) do
    local due = gates[queue] and gates[queue].is_shut and soonest or next_due_of(queue, soonest)
    if due < soonest and is_lock_ours(queue) then soonest, due_in = due, exact(due - now) end
  end
end

local gated, shut, look_in = NONE, NONE, ''
if has_flows then gated, shut, look_in = finish_gates(state == 'watch') end

save_lease(lease, state == 'suspended' and state or (args.was_waiting and 'idle') or nil)
return {args.turn, state, exact(now), answers, rejections, found.claims, found.suspects and 1 or 0,
  is_releasing and 1 or 0, found.stalled, found.missing, gated, shut, look_in, due_in, bad_keys}
