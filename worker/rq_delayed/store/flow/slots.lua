-- The attempts that count towards a limit on concurrency, or towards the slots that limited keys fill.
--   slots:<queue>     hash: execution -> "<its lease> <its key>"
--   running:<queue>   hash: key -> how many of those slots are its
-- Invariant: a count moves only with its slot's entry, so a late or repeated release does nothing.
local slots = {}

function slots.take(queue, execution, lease_id, key)
  if try('HSETNX', dq .. 'slots:' .. queue, execution, lease_id .. ' ' .. key) == 1 and key ~= '' then
    try('HINCRBY', dq .. 'running:' .. queue, key, 1)
  end
end

function slots.has(queue, execution) return try('HEXISTS', dq .. 'slots:' .. queue, execution) == 1 end

-- nil if the key is of the wrong type.
function slots.taken(queue) return try('HLEN', dq .. 'slots:' .. queue) end

function slots.taken_by(queue, key) return tonumber(try('HGET', dq .. 'running:' .. queue, key) or '') or 0 end

-- Returns whether the execution had one.
function slots.free(queue, execution)
  local key = (try('HGET', dq .. 'slots:' .. queue, execution) or ''):match('^%S* (.*)$')
  if not key then return false end
  call('HDEL', dq .. 'slots:' .. queue, execution)
  if key == '' then return true end
  if (try('HINCRBY', dq .. 'running:' .. queue, key, -1) or 1) <= 0 then
    call('HDEL', dq .. 'running:' .. queue, key)
  end
  local flows = require('flow.flow')
  local flow = try('ZSCORE', dq .. 'turns:' .. queue, key) == 'inf' and flows.load(queue) -- it waited for this
  if flow then flows.wake_key(flow, key) end
  return true
end

function slots.free_and_announce(queue, execution)
  if slots.free(queue, execution) then require('flow.flow').announce_opening(queue) end
end

return slots
