#!lua
-- A job process's turn: records its plain successes and claims new jobs, in one round trip.
-- args: lease, turn, want, queues (in the order to try), was_waiting,
--       finished: {execution, result ttl, started, ended, ended as text, result or '', had crashed}...,
--       known (after an error): every execution that the process knows it holds.
-- Returns {state, now, claims, finished jobs that have dependents, finished jobs no longer wanted, suspects}.
--   state: gone (no lease), suspended, more (the queues may hold more), watch or wait (they are empty).
-- Invariants: only the lease that holds an execution records it, and only once. A request that arrives
-- after its successor does nothing, and what a lost reply claimed is handed back on the next turn.
--#use timestamp rate_limit lease execution hand_back claim

local lease = load_lease(args.lease)
if not lease then return {'gone', exact(now), {}, {}, {}, 0} end
if args.turn <= lease.turn then return redis.error_reply('ERR a later turn has overtaken this one') end
lease.turn = args.turn

local with_dependents, unwanted = {}, {}

local function record_success(queue, id, execution_id, finish)
  local _, ttl, started, ended, ended_text, result, had_crashed = unpack(finish)
  local job, results = rq .. 'job:' .. id, rq .. 'results:' .. id
  count(lease.worker_key, 'successful_job_count', 1)
  count(lease.worker_key, 'total_working_time', ended - started)
  count_attempt(queue, 'finished', ended - started)
  if ttl == 0 then return call('DEL', job, results) end

  call('HSET', job, 'status', 'finished', 'ended_at', ended_text)
  if had_crashed then call('HDEL', job, CRASHES) end
  local entry = {'XADD', results, 'MAXLEN', '~', '10', '*', 'type', '1', 'worker_name', lease.name,
    'execution_id', execution_id, 'execution_started_at', started, 'execution_ended_at', ended}
  if result ~= '' then entry[#entry + 1], entry[#entry + 2] = 'return_value', result end
  call(unpack(entry))
  if ttl > 0 then
    call('EXPIRE', job, ttl)
    call('EXPIRE', results, ttl)
  else
    call('PERSIST', results)
  end
  later('ZADD', rq .. 'finished:' .. queue, ttl > 0 and clock[1] + ttl or '+inf', id)
end

for _, finish in ipairs(args.finished) do
  local execution = finish[1]
  local queue = call('HGET', lease.held_key, execution)
  if queue then
    local id, execution_id = split(execution)
    if not is_wanted(queue, execution, id) then
      unwanted[#unwanted + 1] = execution
      let_go(lease, execution)
      discard(queue, execution, id, execution_id)
    elseif call('EXISTS', rq .. 'job:' .. id .. ':dependents') == 1 then
      with_dependents[#with_dependents + 1] = execution
    else
      let_go(lease, execution)
      erase_execution(queue, execution, id, execution_id)
      record_success(queue, id, execution_id, finish)
    end
  end
end

if args.known then
  flush()
  local known, strays = {}, {}
  for _, execution in ipairs(args.known) do known[execution] = true end
  for _, execution in ipairs(call('HKEYS', lease.held_key)) do
    if not known[execution] then strays[#strays + 1] = execution end
  end
  hand_back(lease, strays, 'unstarted', '')
end

local state, claims, ran_out, suspects = 'more', {}, false, false
local want = args.want - #with_dependents -- those keep their slots until RQ's code has recorded them
if want > 0 then
  local rare = {rq .. 'suspended'}
  for _, queue in ipairs(args.queues) do
    rare[#rare + 1], rare[#rare + 2] = dq .. 'verdicts:' .. queue, dq .. 'suspects:' .. queue
  end
  local any_rare = call('EXISTS', unpack(rare)) > 0
  if any_rare and call('EXISTS', rare[1]) == 1 then
    state = 'suspended'
  else
    claims, ran_out, suspects = claim(lease, args.queues, want, any_rare)
  end
end

if ran_out then state = 'wait' end
if ran_out and #claims == 0 and not lease.solo then
  if take_watch(lease) then state = 'watch' end
elseif (ran_out or args.was_waiting) and state ~= 'suspended' then
  pass_watch(lease) -- also with slots to spare, so that jobs spread over the idle processes
end

local shown = state == 'suspended' and state or (args.was_waiting and 'idle') or nil
save_lease(lease, shown)
return {state, exact(now), claims, with_dependents, unwanted, suspects and 1 or 0}
