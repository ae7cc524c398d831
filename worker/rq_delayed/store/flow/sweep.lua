#!lua flags=allow-oom
-- A step in a timer's upkeep of flows and debounces.
-- args: queues.
local flows, sampling = require('flow.flow'), require('jobs.sampling')

local HOLDS_SAMPLED = 100 -- more than of the rest, as a hold that has lost its job keeps others waiting

local function sweep_slots(flow)
  sampling.sweep_hash(dq .. 'slots:' .. flow.queue, function(execution, lease_id)
    if require('leases.lease').holds(lease_id, execution) then return false end
    require('flow.slots').free_and_announce(flow.queue, execution)
    return true
  end)
end

local function sweep_holds(flow)
  local holds = require('flow.holds')
  sampling.sweep(function()
    local removed = 0
    for _, hold in ipairs(try('ZRANDMEMBER', dq .. 'holds:' .. flow.queue, HOLDS_SAMPLED) or NONE) do
      if not holds.due_of(flow.queue, hold) then
        holds.remove(flow, hold)
        removed = removed + 1
      end
    end
    if removed > 0 then sampling.steps_left = sampling.steps_left - HOLDS_SAMPLED end
    return removed
  end)
end

local function sweep_lanes(flow)
  local jobs, places, lanes = require('jobs.job'), require('jobs.places'), require('flow.lanes')
  sampling.sweep(function(size)
    local keys, removed = try('ZRANDMEMBER', flow.turns, size) or NONE, 0
    for _, key in ipairs(keys) do
      local lane, dead = lanes.key(flow, key), 0
      local entries = try('ZRANDMEMBER', lane, math.ceil(size / #keys), 'WITHSCORES') or NONE
      for i = 1, #entries, 2 do
        if require('jobs.lists').is_spent() then break end
        local job = jobs.read(entries[i], flow.queue)
        if not job then count(dq .. 'stats:' .. flow.queue, 'missing', 1) end
        if places.is_stale(job, 'lane', entries[i + 1]) then dead = dead + call('ZREM', lane, entries[i]) end
      end
      if dead > 0 or not entries[1] then lanes.note_removal(flow, key, dead) end
      removed = removed + dead
    end
    return removed
  end)
end

-- Stock workers find only what is on RQ's list.
local function sort_or_return(flow, has_unsorted)
  local lanes, before = require('flow.lanes'), flow.sorted
  if require('leases.workers').has_only_stock(flow.queue) then
    lanes.return_to_list(flow, sampling.steps_left)
    if flow.sorted > 0 and flow.sorted < before then sampling.steps_left = 0 end
  elseif has_unsorted then
    sampling.steps_left = sampling.steps_left - lanes.sort(flow, sampling.steps_left)
    if require('flow.rules').opens_at(flow) < math.huge then flows.announce_opening(flow.queue) end
  end
end

local function sweep(flow)
  if (flow.counting or flow.waking) and require('flow.rule_changes').go_on(flow) then sampling.steps_left = 0 end
  sweep_slots(flow)
  if flow.has_holds then sweep_holds(flow) end
  local has_unsorted = flow.is_keyed and call('EXISTS', flow.list) == 1
  if (has_unsorted or flow.sorted > 0) and sampling.steps_left > 0 then
    sort_or_return(flow, has_unsorted)
    sweep_lanes(flow)
  end
end

for _, queue in ipairs(flows.among(args.queues)) do
  local flow = flows.load(queue)
  if flow then sweep(flow) end
end
require('debounce.runs').sweep(args.queues)
return { has_more = sampling.steps_left <= 0 }
