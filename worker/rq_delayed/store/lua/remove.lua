#!lua flags=allow-oom
-- Cancels or deletes jobs as RQ does, which would unpickle each, and walk its queue's list for each.
-- args: queue, state (in which they were selected), ids, marks (optional), deletes, stops (running jobs too),
--       and for one id a receipt (optional).
-- Returns {how many of the ids it has dealt with, how many jobs it changed, then {id, worker} for each that runs}.
--#use failures rate_limit receipts selection servers

if receipt_answer() then return {1, 1} end
local HAS_ENDED = {finished = true, failed = true, stopped = true, canceled = true}
local WINDOW, HOLE = 1000, 'dq:v1:removed'

local queue = args.queue
local list, canceled = rq .. 'queue:' .. queue, rq .. 'canceled:' .. queue
if not holds(list, 'list') then return refusal(list) end
if not (args.deletes or holds(canceled, 'zset')) then return refusal(canceled) end

-- Ids come in the list's order, so one search finds many. Their places are marked, and removed in one walk.
local places, holes = {}, 0

local function remove_from_list(id)
  if not places[id] then
    local first = place_on_list(list, id)
    walked = walked + WINDOW
    if not first then return false end
    for i, each in ipairs(call('LRANGE', list, first, first + WINDOW)) do places[each] = places[each] or first + i - 1 end
  end
  call('LSET', list, places[id], HOLE)
  places[id], holes = nil, holes + 1
  return true
end

local function leave_registry(state, id)
  if state == 'failed' then unindex_failure(queue, id) end
  return try('ZREM', rq .. state .. ':' .. queue, id) == 1
end

local function delete(id)
  local job = rq .. 'job:' .. id
  local group = try('HGET', job, 'group_id')
  if group and group ~= '' then try('SREM', rq .. 'group:' .. group, id) end
  call('UNLINK', job, job .. ':dependents', rq .. 'job::' .. id .. ':dependencies', rq .. 'results:' .. id)
end

local function has_stock_workers()
  for _, lease in ipairs(leases_serving(queue)) do
    if not lease.id then return true end
  end
end

local running, limited = {}, {}

local function remove_ended(id)
  if not leave_registry(args.state, id) or has_moved_on(queue, id, args.state) then return false end
  delete(id)
  return true
end

local function remove_unended(id)
  local job = rq .. 'job:' .. id
  local status, origin, limit, worker = unpack(try('HMGET', job, 'status', 'origin', 'rate_limit_key', 'worker_name') or {})
  if (status == 'started' and not args.stops) or (origin and origin ~= queue) then return false end
  if args.state == 'waiting' and try('ZSCORE', rq .. 'scheduled:' .. queue, id) then return false end
  local was_listed = leave_registry('scheduled', id) or leave_registry('deferred', id) or leave_registry('ready', id)
  if status == 'queued' or args.state == 'waiting' then
    was_listed = remove_from_lane(queue, id) or try('LREM', dq .. 'suspects:' .. queue, 1, id) == 1
      or remove_from_list(id) or was_listed
  end
  if not status or HAS_ENDED[status] then return was_listed end -- only its id was left
  -- Such a worker pops a job before it marks it as started.
  if status == 'queued' and not was_listed and has_stock_workers() then return false end

  if status == 'started' then
    for _, execution_id in ipairs(try('ZRANGE', rq .. 'executions:' .. id, 0, -1) or {}) do
      try('ZREM', rq .. 'wip:' .. queue, id .. ':' .. execution_id)
    end
    running[#running + 1] = {id, worker or ''}
  elseif limit then -- a running job keeps its place in the limiter until it has stopped
    try('ZREM', rq .. 'rl:' .. limit .. ':rate_limited', id)
    limited[id] = limit
  end
  if args.deletes then
    delete(id)
  else
    call('HSET', job, 'status', 'canceled')
    call('ZADD', canceled, second, id)
  end
  return true
end

local done, changed = 0, 0
for i, id in ipairs(args.ids) do
  if walked > MOST_WALKED then break end
  if is_as_selected(i) and (HAS_ENDED[args.state] and remove_ended or remove_unended)(id) then changed = changed + 1 end
  done = i
end
if holes > 0 then
  call('LREM', list, holes, HOLE)
  local flow = try('SISMEMBER', FLOWS, queue) == 1 and load_flow(queue)
  if flow then save_flow(flow) end -- which removes it with its last job
end
for id, limit in pairs(limited) do leave_limiter(id, limit) end -- last, as it pushes onto the list
flush()
if changed > 0 then keep_receipt(1) end
return {done, changed, unpack(running)}
