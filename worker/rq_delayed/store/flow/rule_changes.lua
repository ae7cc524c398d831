-- What follows a change of a queue's rules. It goes in bounded steps, which claims and timers carry on, with two
-- cursors in the flow's hash:
--   counting   over the queue's running jobs: those that began before a limit did count towards it too.
--              No job starts until it is done
--   waking     over its keys: each that waits is looked at again
local flows = require('flow.flow')
local changes = {}

local looks_left = 400

local function count_running(flow, execution)
  local executions = require('leases.executions')
  local lease_id = executions.split(execution) and executions.claimed_by(execution)
  if not (lease_id and require('leases.lease').holds(lease_id, execution)) then return end
  require('flow.slots').take(flow.queue, execution, lease_id, require('jobs.job').key_of(executions.split(execution)))
end

local function scan(flow, name, key, visit)
  if not flow[name] then return end
  while flow[name] and looks_left > 0 do
    local cursor, entries = unpack(try('ZSCAN', key, flow[name], 'COUNT', 100) or { '0', NONE })
    for i = 1, #entries, 2 do
      visit(flow, entries[i])
    end
    flow[name], looks_left = cursor ~= '0' and cursor or nil, looks_left - 1 - #entries / 2
  end
  if flow[name] then
    call('HSET', flow.key, name, flow[name])
  else
    call('HDEL', flow.key, name)
  end
end

-- Returns whether more is left.
function changes.go_on(flow)
  scan(flow, 'counting', rq .. 'wip:' .. flow.queue, count_running)
  scan(flow, 'waking', flow.turns, flows.wake_key)
  flows.announce_opening(flow.queue)
  return flow.counting or flow.waking
end

-- Call it once the new rules are stored. With a `key`, only that key's have changed.
function changes.begin(flow, key)
  local counted_slots = flow.counts_slots
  flows.read(flow.queue, flow)
  try('SADD', flows.ALL, flow.queue)
  if flow.counts_slots and not counted_slots then flow.counting = '0' end
  if key then
    flows.wake_key(flow, key)
  else
    flow.waking = '0'
  end
  changes.go_on(flow)
end

return changes
