-- A source of jobs for a claim, like `lists.source`: it takes one from each key in turn, as the keys' limits allow.
-- It also says:
--   look_at    when time alone will let a key start a job
--   is_spent   no key has more to give for now
local flows, lanes, rules = require('flow.flow'), require('flow.lanes'), require('flow.rules')
local turns = {}

local sorts_left, looks_left = 150, 250

local function sort_once(flow, source)
  if source.has_unsorted ~= nil then return end
  local most = math.max(1, sorts_left)
  local sorted, went_on = lanes.sort(flow, most)
  sorts_left, source.is_stalled = sorts_left - sorted, not went_on
  source.has_unsorted = went_on and (sorted == most or require('jobs.lists').is_spent())
end

function turns.source(flow)
  local source, line, served = { place = 'lane', close = function() end }, NONE, 0

  -- The next keys are read at once, and their new turns written at once.
  local function next_in_line(most)
    if served == #line then
      flush()
      line, served = try('ZRANGE', flow.turns, 0, most - 1, 'WITHSCORES') or NONE, 0
    end
    local key, turn_at = line[served + 1], tonumber(line[served + 2] or math.huge)
    if key and turn_at <= math.max(flow.now, flow.serial) then
      served = served + 2
      return key
    end
    local is_fresh = served == 0
    served = #line
    if is_fresh then return nil, turn_at end
    return next_in_line(most)
  end

  function source.next(most)
    sort_once(flow, source)
    while looks_left > 0 do
      looks_left = looks_left - 1
      local key, turn_at = next_in_line(most)
      if not key then
        source.look_at, source.has_more = turn_at, source.has_unsorted or flow.waking
        source.is_spent = not source.has_more
        return nil
      end
      local at = rules.key_starts_at(flow, key)
      local entry = at <= flow.now and try('ZPOPMIN', lanes.key(flow, key))
      if entry then
        local has_more = lanes.note_removal(flow, key, #entry / 2)
        if has_more then later('ZADD', flow.turns, flows.whole(flows.next_serial(flow)), key) end
        if entry[1] then return entry[1], entry[2] end
      else -- held, or of the wrong type
        later('ZADD', flow.turns, flows.whole(math.max(at > flow.now and at or flow.now + 1e6, flow.serial + 1)), key)
        flow.has_changed = true
      end
    end
    source.has_more = true
  end

  function source.undo(job)
    lanes.add(nil, job, 'front')
    source.is_spent = true
  end

  return source
end

return turns
