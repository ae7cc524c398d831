-- RQ writes a new job over the hash of an earlier one with its id. It would get that job's expiry, every option
-- that it doesn't set itself, and its places in registries and lists.
--#use failures lanes rate_limit

-- Call it before a job is stored under a key that exists. `joins` is the queue on whose list it goes, if any.
-- What stays: the earlier results, the jobs that wait for this id, and a run that is under way (ownership.lua).
local function end_earlier_life(job, id, created_at, joins)
  local status, queue, was_created_at, limit =
    unpack(call('HMGET', job, 'status', 'origin', 'created_at', 'rate_limit_key'))
  if not was_created_at then return call('PERSIST', job) end -- no job, but what was saved ahead of this one
  queue = queue or ''
  for _, state in ipairs({'finished', 'failed', 'canceled'}) do try('ZREM', rq .. state .. ':' .. queue, id) end
  unindex_failure(queue, id)
  call('PERSIST', job .. ':dependents')
  if was_created_at == created_at then return call('PERSIST', job) end -- the same job, once more

  for _, state in ipairs({'scheduled', 'deferred', 'ready'}) do try('ZREM', rq .. state .. ':' .. queue, id) end
  if status == 'queued' and not remove_from_lane(queue, id) and try('LREM', dq .. 'suspects:' .. queue, 1, id) ~= 1 then
    -- As under RQ, an id that is put on one list twice runs twice. That spares each such call a walk of the list.
    if joins ~= queue or limit then try('LREM', rq .. 'queue:' .. queue, 0, id) end
  end
  local parents = job:sub(1, #job - #id) .. ':' .. id .. ':dependencies'
  for _, parent in ipairs(try('SMEMBERS', parents) or {}) do try('SREM', rq .. 'job:' .. parent .. ':dependents', id) end
  call('UNLINK', job, parents)
  if limit then
    try('ZREM', rq .. 'rl:' .. limit .. ':rate_limited', id)
    if status ~= 'started' then leave_limiter(id, limit) end -- a run frees its place when it ends
  end
end
