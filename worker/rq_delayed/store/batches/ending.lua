-- Sees whether the batches that a script has changed have ended, and enqueues their callbacks.
-- It is a feature of the whole round trip, so that the claim which follows a commit finds those.
-- Invariant: a callback is enqueued in the same step that marks it so.
local batches = require('batches.batch')
local ending = {}

local changed, is_awaited = {}, false

local function call_back(batch, callback, mark)
  batches.set_time(batch, mark, now)
  local stored = call('HGET', batch.key, callback)
  if not stored then return end
  call('HDEL', batch.key, callback)
  local template, jobs, moves = cmsgpack.unpack(stored), require('jobs.job'), require('jobs.moves')
  local job, created_at = jobs.new(template.id, template.queue), require('jobs.timestamp')
  if not fits(job.hash, 'hash') then return end
  moves.make_way(job.id, created_at)
  -- stylua: ignore
  call('HSET', job.hash, 'status', 'queued', 'created_at', created_at, 'dq:v1:callback_of', created_at .. ' ' .. batch.id,
    unpack(template.fields))
  if template.key then call('HSET', job.hash, 'dq:v1:key', created_at .. ' ' .. template.key) end
  if template.trace then call('HSET', job.hash, 'dq:v1:trace', created_at .. ' ' .. template.trace) end
  try('SADD', rq .. 'queues', rq .. 'queue:' .. job.queue)
  moves.enqueue_or_put_off(jobs.fill_in(job))
end

-- Takes members out of whichever set has them. Returns how many it found.
local function take_out(batch, ids)
  local found = try('SREM', batch.pending, unpack(ids)) or 0
  for _, state in ipairs(found < #ids and batches.ENDED_BADLY or NONE) do
    found = found + (try('SREM', batches.set_of(batch, state), unpack(ids)) or 0)
  end
  return found
end

local function settle(batch)
  if batch.finishing[1] then try('HINCRBY', batch.key, 'finished', take_out(batch, batch.finishing)) end
  batch.finishing, batch.has_bad_ends = {}, nil
  local is_idle = try('SCARD', batch.pending) == 0
  if is_idle or batch.idle_since then
    batches.set_time(batch, 'idle_since', is_idle and now or nil)
    try('ZADD', batches.LOOKS, 'LT', exact(now + 1), batch.id)
  end
  if not (is_idle and batch.sealed) then return end
  if not batch.completed then call_back(batch, 'on_complete', 'completed') end
  if not (batch.succeeded or batch.canceled or batches.has_bad_ends(batch)) then
    call_back(batch, 'on_success', 'succeeded')
  end
end

function ending.catch_up()
  is_awaited = false
  while changed[1] do
    local batch = table.remove(changed)
    batch.is_changed = false
    settle(batch)
  end
end

function ending.note_change(batch)
  if not batch.is_changed then changed[#changed + 1] = batch end
  batch.is_changed = true
  if is_awaited then return end
  is_awaited = true
  at_end(ending.catch_up)
  require('jobs.features').add('batches.ending')
end

-- `state` is finished, or one of ENDED_BADLY.
function ending.note_end(batch, id, state)
  if state == 'finished' then
    batch.finishing[#batch.finishing + 1] = id -- so that one command takes all of a commit's
  elseif take_out(batch, { id }) > 0 then
    try('SADD', batches.set_of(batch, state), id)
    batch.has_bad_ends = true
  end
  if not batch.is_changed then ending.note_change(batch) end
end

-- For a member that had ended badly, and is to run again.
function ending.note_return(batch, id)
  if try('SISMEMBER', batch.pending, id) == 0 and take_out(batch, { id }) > 0 then
    call('SADD', batch.pending, id)
    ending.note_change(batch)
  end
end

return ending
