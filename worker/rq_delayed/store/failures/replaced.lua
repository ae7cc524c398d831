-- A job that books its next run under its own id, and then fails, is never in the failed registry: the new job
-- stands. Its failure is kept among the results of that id, and counted in its group until a day after the last.
--   replaced-failures:<queue>   hash: group -> JSON, as `StoredGroup` in index.py
local replaced = {}

local KEEP_SECONDS = 86400

function replaced.key(queue) return dq .. 'replaced-failures:' .. queue end

local function if_recent(json)
  local is_sound, group = pcall(cjson.decode, json)
  return is_sound and type(group) == 'table' and (tonumber(group.last) or 0) + KEEP_SECONDS > now and group
end

function replaced.read(queue)
  local groups, stored = {}, try('HGETALL', replaced.key(queue)) or NONE
  for i = 2, #stored, 2 do
    groups[#groups + 1] = if_recent(stored[i]) and named(cjson.decode(stored[i])) or nil
  end
  return groups
end

function replaced.add(job, outcome, lease)
  local results = require('jobs.results')
  -- Once the new job has ended, the latest result must stay its own.
  if outcome.result and job.status and not require('jobs.places').has_ended(job) then
    table.insert(outcome.result, 'dq:v1:replaced')
    table.insert(outcome.result, 1)
    local had_no_end = call('PTTL', rq .. 'results:' .. job.id) == -1
    if not (results.append(lease, job, outcome) or had_no_end) then results.keep_for(job, outcome.keep_result) end
  end
  local key = replaced.key(job.queue)
  local about, known = require('failures.index').group_in(key, outcome.failure)
  local group = if_recent(known)
    or {
      id = about[1],
      ['function'] = about[2],
      kind = about[3],
      place = about[4],
      first = exact(now),
      first_version = lease.version,
      size = 0,
    }
  group.size, group.last, group.last_job, group.last_line = group.size + 1, exact(now), job.id, outcome.failure[5]
  if try('HSET', key, about[1], cjson.encode(group)) then call('EXPIRE', key, KEEP_SECONDS) end
end

return replaced
