-- The feature that holds a claim to its queues' flows.
local flows, rules, slots = require('flow.flow'), require('flow.rules'), require('flow.slots')
local limits = {}

-- For each queue with a flow:
--   flow, source   nil if a key is of the wrong type
--   running        the slots that are taken, if the queue has a limit on them
--   started        how many jobs this claim has let through
--   is_closed      the queue as a whole is held, so a new job is no cause to look again
--   opens_at       when time alone ends that
local checks, freed = {}, {}

-- Without keys, jobs stay on RQ's list, where every tool sees them.
local function source_for(flow, list)
  if not flow.is_keyed and (flow.sorted > 0 or flow.has_holds == 'key' or flow.keys_held_until > flows.CLOCK) then
    flows.mark_keyed(flow.queue)
  end
  if flow.is_keyed then return require('flow.turns').source(flow) end
  local next_of_many = list.next
  function list.next(most)
    local id = next_of_many((flow.rate or flow.concurrency) and 1 or most) -- any may be the last to start
    list.is_spent = not id
    return id
  end
  return list
end

function limits.before_claim(claim)
  claim.has_flows = true
  local has_slots = {}
  for _, job in ipairs(claim.lease.released) do
    if has_slots[job.queue] == nil then has_slots[job.queue] = slots.taken(job.queue) ~= 0 end
    if has_slots[job.queue] and slots.free(job.queue, job.execution) then freed[job.queue] = true end
  end
  for _, queue in ipairs(flows.among(claim.queues)) do
    local flow, check = flows.load(queue), { started = 0 }
    if flow and (flow.counting or flow.waking) then require('flow.rule_changes').go_on(flow) end
    check.running = flow and flow.concurrency and slots.taken(queue)
    check.flow = flow and (check.running or not flow.concurrency) and flow or nil
    checks[queue] = check
    local sources = require('jobs.claim').sources_of(claim, queue)
    if not check.flow then
      table.insert(claim.reply.stalled, queue)
    elseif sources[1] then
      check.source = source_for(flow, sources[1])
      sources[1] = check.source
    end
  end
end

function limits.is_closed(queue)
  local check = checks[queue]
  if not check then return false end
  local flow = check.flow
  local at = not flow and math.huge or math.max(rules.opens_at(flow), flow.counting and flow.now + 1 or 0)
  check.opens_at = (not flow or at > flow.now) and at or nil
  check.is_closed = check.opens_at or (check.running and check.running >= flow.concurrency)
  return check.is_closed and true
end

-- A job that has waited aside goes to the front of its lane, unless its key allows it now.
function limits.before_start(job)
  local flow = job.place ~= 'lane' and job.place ~= 'list' and checks[job.queue] and checks[job.queue].flow
  if not flow or rules.key_starts_at(flow, job.key or '') <= flow.now then return nil end
  local places = require('jobs.places')
  if not flows.mark_keyed(job.queue) or places.bad_key(job, 'lane') then return 'stall' end
  places.put(job, 'lane', 'front')
  return 'moved'
end

-- A suspect's process takes a moment to start, in which the next job of its key would take its place again.
function limits.on_move(job, to)
  local flow = to == 'suspects' and checks[job.queue] and checks[job.queue].flow
  if not flow then return end
  local rate, concurrency = rules.limits_of(flow, job.key or '')
  flush()
  if rate or concurrency then try('ZADD', flow.turns, 'XX', 'GT', flows.whole(flow.now + 1e6), job.key) end
end

function limits.on_start(job, claim)
  local check = checks[job.queue]
  if not check then return end
  check.started, check.running = check.started + 1, check.running and check.running + 1
  if check.flow.counts_slots then slots.take(job.queue, job.execution, claim.lease.id, job.key or '') end
  rules.note_start(check.flow, job.key or '')
end

-- Only a watcher waits for the time at which a job may start, so whoever changes that time, or leaves jobs that
-- could start, tells the watchers.
local function has_news(check, has_jobs, look_at, has_freed)
  local flow, source = check.flow, check.source or NONE
  if has_freed and flow.concurrency and not check.is_closed then return true end
  local was_asked = check.started > 0 or source.has_unsorted ~= nil or has_freed
  local has_new_time = look_at < math.huge and (check.started > 0 or flow.joined)
  return has_jobs and was_asked and (has_new_time or not (check.is_closed or source.is_spent))
end

function limits.after_claim(claim)
  local reply, look_in = claim.reply, math.huge
  reply.limited, reply.closed = {}, {}
  flush()
  for queue, check in pairs(checks) do
    local flow = check.flow
    table.insert(reply.limited, queue)
    if check.is_closed then table.insert(reply.closed, queue) end
    local look_at = check.is_closed and (check.opens_at or math.huge) or (check.source or NONE).look_at or math.huge
    local has_jobs = flow and (flow.sorted > 0 or call('EXISTS', flow.list) == 1)
    -- With no job there is nothing to wake for, but a closed queue's list is not watched.
    if flow and (has_jobs or check.is_closed) then look_in = math.min(look_in, (look_at - flow.now) / 1e6) end
    if reply.next == 'watch' then
      call('DEL', dq .. 'opening:' .. queue)
    elseif flow and has_news(check, has_jobs, look_at, freed[queue]) then
      flows.announce_opening(queue)
    end
  end
  for queue in pairs(freed) do
    if not checks[queue] then flows.announce_opening(queue) end
  end
  reply.look_in = look_in < math.huge and exact(look_in)
end

return limits
