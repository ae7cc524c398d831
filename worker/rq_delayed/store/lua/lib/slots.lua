-- The attempts that count towards a limit on concurrency, or towards the slots that limited keys fill.
--   slots:<queue>     hash: execution -> "<its lease> <its key>"
--   running:<queue>   hash: key -> how many of those slots are its
-- Invariant: a count moves only with its slot's entry, so a late or repeated release does nothing.

local function take_slot(queue, execution, lease_id, key)
  if try('HSETNX', dq .. 'slots:' .. queue, execution, lease_id .. ' ' .. key) == 1 and key ~= '' then
    try('HINCRBY', dq .. 'running:' .. queue, key, 1)
  end
end

-- Returns whether the execution had one.
local function free_slot(queue, execution)
  local slots, running, turns = dq .. 'slots:' .. queue, dq .. 'running:' .. queue, dq .. 'turns:' .. queue
  local key = string.match(try('HGET', slots, execution) or '', '^%S* (.*)$')
  if not key then return false end
  call('HDEL', slots, execution)
  if key == '' then return true end
  if (try('HINCRBY', running, key, -1) or 1) <= 0 then call('HDEL', running, key) end
  if try('ZSCORE', turns, key) == 'inf' then -- it waited for this: see lanes.lua
    call('ZADD', turns, string.format('%.0f', second * 1e6 + clock[2]), key)
  end
  return true
end
