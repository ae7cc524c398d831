-- A batch's records.
--   batch:<id>                               hash: FIELDS, `finished`, and the templates of its callbacks
--   batch:<id>:pending, :failed, :canceled, :unknown   sets: its members in that state
--   batch:<id>:queues                        set: the queues that have had a member
--   batches, batch-looks                     sorted sets: all batches, by their start and by when to sweep them
-- Invariant: a member is in one set, or has been counted as finished in the step that took it out of one.
local batches =
  { ALL = dq .. 'batches', LOOKS = dq .. 'batch-looks', ENDED_BADLY = { 'failed', 'canceled', 'unknown' } }

-- `open_until` is the lease of the block that fills it. `idle_since` is set while no member is pending.
local FIELDS = { 'created', 'keep', 'open_until', 'sealed', 'canceled', 'idle_since', 'completed', 'succeeded' }
local loaded = {}

function batches.key(id) return dq .. 'batch:' .. id end

-- Returns nil if it has expired. A script reads each batch once.
function batches.load(id)
  if loaded[id] == nil then
    local batch = { id = id, key = batches.key(id), finishing = {} }
    for i, value in ipairs(try('HMGET', batch.key, unpack(FIELDS)) or NONE) do
      batch[FIELDS[i]] = tonumber(value or '')
    end
    batch.pending = batch.key .. ':pending'
    loaded[id] = batch.created and batch or false
  end
  return loaded[id] or nil
end

function batches.set_of(batch, state) return batch.key .. ':' .. state end

function batches.set_time(batch, field, time)
  batch[field] = time
  if time then return call('HSET', batch.key, field, exact(time)) end
  call('HDEL', batch.key, field)
end

function batches.has_bad_ends(batch)
  if batch.has_bad_ends == nil then
    batch.has_bad_ends = call('EXISTS', batch.key .. ':failed', batch.key .. ':canceled', batch.key .. ':unknown') > 0
  end
  return batch.has_bad_ends
end

function batches.count(batch)
  local counts =
    { finished = tonumber(call('HGET', batch.key, 'finished') or 0), pending = try('SCARD', batch.pending) or 0 }
  counts.total = counts.finished + counts.pending
  for _, state in ipairs(batches.ENDED_BADLY) do
    counts[state] = try('SCARD', batches.set_of(batch, state)) or 0
    counts.total = counts.total + counts[state]
  end
  return counts
end

-- Nil while it has pending members.
function batches.expires_at(batch)
  return batch.idle_since and math.max(batch.idle_since, batch.sealed or batch.open_until) + batch.keep
end

return batches
