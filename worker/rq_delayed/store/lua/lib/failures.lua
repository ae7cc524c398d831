-- An index of RQ's failed registry, by the groups that failures.py gives. RQ's own tools don't know it, so
-- timers keep mending it (failures_sweep.lua), and whoever reads it checks each job against the registry.
--   failures:<queue>                hash: job -> "<its group> <its ended_at> <its error's line>"
--   failure-group:<group>:<queue>   sorted set: job -> when it failed
--   failure-groups:<queue>          hash: group -> "<its first failure's time> <JSON: function, kind, place, version>"
local MOST_GROUPS = 500 -- for a queue, so that one call can read them all
local OTHERS = {'0000000000', '(other functions)', '(other errors)', ''}

local function unindex_failure(queue, id)
  local entry = try('HGET', dq .. 'failures:' .. queue, id)
  if not entry then return end
  call('HDEL', dq .. 'failures:' .. queue, id)
  local group = string.match(entry, '^%S*')
  local members = dq .. 'failure-group:' .. group .. ':' .. queue
  try('ZREM', members, id)
  if call('EXISTS', members) == 0 then try('HDEL', dq .. 'failure-groups:' .. queue, group) end
end

-- `failure` has the fields of failures.py's `Failure`.
local function index_failure(queue, id, failure, ended_at, ended, version)
  unindex_failure(queue, id)
  local groups, about = dq .. 'failure-groups:' .. queue, failure
  local known = try('HGET', groups, about[1])
  if known == false and call('HLEN', groups) >= MOST_GROUPS then
    about, known = OTHERS, call('HGET', groups, OTHERS[1])
  end
  if not try('HSET', dq .. 'failures:' .. queue, id, about[1] .. ' ' .. ended_at .. ' ' .. failure[5]) then return end
  local members = dq .. 'failure-group:' .. about[1] .. ':' .. queue
  try('ZADD', members, exact(ended), id)
  -- Without a timer of ours, nobody else drops the jobs that have expired.
  for _, other in ipairs(try('GET', rq .. 'scheduler-lock:' .. queue) ~= 'rq-delayed' and try('ZRANDMEMBER', members, 3) or {}) do
    if other ~= id and call('EXISTS', rq .. 'job:' .. other) == 0 then unindex_failure(queue, other) end
  end
  if not known or ended < (tonumber(string.match(known, '^%S*')) or math.huge) then
    try('HSET', groups, about[1], exact(ended) .. ' ' .. cjson.encode({about[2], about[3], about[4], version or ''}))
  end
end
