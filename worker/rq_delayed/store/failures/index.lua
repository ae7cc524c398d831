-- An index of RQ's failed registry, by the groups that failures.py gives. RQ's own tools don't know it, so
-- timers keep mending it (sweep.lua), and whoever reads it checks each job against the registry.
--   failures:<queue>                hash: job -> "<its group> <its ended_at> <its error's line>"
--   failure-group:<group>:<queue>   sorted set: job -> when it failed
--   failure-groups:<queue>          hash: group -> "<its first failure's time> <JSON: function, kind, place, version>"
-- A `failure` has the fields of `Failure` in failures.py, in their order.
local index = { MOST_GROUPS = 500 } -- for a queue, so that one call can read them all

local OTHERS = { '0000000000', '(other functions)', '(other errors)', '' }

function index.members_key(queue, group) return dq .. 'failure-group:' .. group .. ':' .. queue end

function index.remove(queue, id)
  local entry = try('HGET', dq .. 'failures:' .. queue, id)
  if not entry then return end
  call('HDEL', dq .. 'failures:' .. queue, id)
  local group = entry:match('^%S*')
  try('ZREM', index.members_key(queue, group), id)
  if call('EXISTS', index.members_key(queue, group)) == 0 then try('HDEL', dq .. 'failure-groups:' .. queue, group) end
end

-- The group under which a failure is kept in a hash of groups, and that group's record.
function index.group_in(groups, failure)
  local known = try('HGET', groups, failure[1])
  if known == false and call('HLEN', groups) >= index.MOST_GROUPS then
    return OTHERS, call('HGET', groups, OTHERS[1])
  end
  return failure, known
end

function index.add(queue, id, failure, ended_at, ended, version)
  index.remove(queue, id)
  local groups = dq .. 'failure-groups:' .. queue
  local about, known = index.group_in(groups, failure)
  if not try('HSET', dq .. 'failures:' .. queue, id, about[1] .. ' ' .. ended_at .. ' ' .. failure[5]) then return end
  local members = index.members_key(queue, about[1])
  try('ZADD', members, exact(ended), id)
  require('health.recent').note_failure(queue, ended)
  -- Without a timer of ours, nobody else drops the jobs that have expired.
  local has_timer = require('jobs.scheduler_lock').has_our_token(queue)
  for _, other in ipairs(not has_timer and try('ZRANDMEMBER', members, 3) or NONE) do
    if other ~= id and call('EXISTS', rq .. 'job:' .. other) == 0 then index.remove(queue, other) end
  end
  if not known or ended < (tonumber(known:match('^%S*')) or math.huge) then
    try('HSET', groups, about[1], exact(ended) .. ' ' .. cjson.encode({ about[2], about[3], about[4], version or '' }))
  end
end

-- How many of a queue's latest failures the index lacks. Equal sizes could hide those behind stale entries.
function index.count_unindexed(queue)
  local lacked, latest = 0, try('ZRANGE', rq .. 'failed:' .. queue, -20, -1) or NONE
  for _, entry in ipairs(latest[1] and try('HMGET', dq .. 'failures:' .. queue, unpack(latest)) or NONE) do
    if not entry then lacked = lacked + 1 end
  end
  return lacked
end

function index.on_end(job, outcome, lease)
  if outcome.commands or (outcome.keep or 0) == 0 then return end
  local version = not outcome.was_terminated and lease.version or require('versions.attempts').version_of(job)
  index.add(job.queue, job.id, outcome.failure, outcome.ended_at, now, version)
end

function index.on_unrecorded(job, outcome, lease, answer)
  if answer == 'superseded' and outcome.keep ~= 0 then require('failures.replaced').add(job, outcome, lease) end
end

return index
