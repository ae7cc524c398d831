-- Of the idle processes that serve the same queues, one is the watcher, and blocks on those queues. The others
-- block on a wake-up list, so a new job wakes one process. `lease.line` is a digest of the queues' names.
local watch = {}

local WATCH_SECONDS = 3
local LOOK_AHEAD_SECONDS = 1 -- a watcher makes a round trip at least this often

local function is_anothers(lease)
  local watcher = try('GET', dq .. 'watcher:' .. lease.line)
  return watcher and watcher ~= lease.id
end

-- With `must_look`, the next watcher makes a round trip first: only that tells it what a queue's rules hold
-- back, and when the next job is due.
function watch.pass_on(lease, must_look)
  if is_anothers(lease) then return end
  call('DEL', dq .. 'watcher:' .. lease.line)
  wake(dq .. 'bell:' .. lease.line, must_look and 'look')
end

-- What the process does after a claim: a `Next` of round_trips.py.
function watch.next_step(claim, order)
  local lease, has_claims = claim.lease, claim.reply.claims[1]
  if claim.is_suspended then return 'suspended' end
  local is_capped = claim.is_capped and not has_claims
  -- With slots to spare it passes the watch on, so that jobs spread over the idle processes, if there are any.
  local asks = claim.ran_out
    and not lease.solo
    and (not has_claims or try('SCARD', rq .. 'workers:' .. claim.queues[1]) == 1)
  if asks and not is_anothers(lease) then
    call('SET', dq .. 'watcher:' .. lease.line, lease.id, 'EX', WATCH_SECONDS)
    return 'watch'
  end
  if not asks and (claim.ran_out or order.was_waiting or is_capped) then
    watch.pass_on(lease, claim.has_flows or order.due)
  end
  return claim.ran_out and 'wait' or is_capped and 'capped' or 'more'
end

-- The seconds until the next job is due, if the watcher can promote it itself.
function watch.due_in(queues)
  local soonest, due_in = now + LOOK_AHEAD_SECONDS, nil
  for _, queue in ipairs(queues_with(rq .. 'scheduled:', queues)) do
    local due = require('jobs.promotion').next_due(queue, soonest)
    local is_open = due < soonest and not require('jobs.features').run_for_all('is_closed', queue)
    if is_open and require('jobs.scheduler_lock').is_ours(queue) then
      soonest, due_in = due, exact(due - now)
    end
  end
  return due_in
end

return watch
