-- What has gone wrong lately. Each of these is a sorted set by time, which expires.
--   failing         the queues on which an attempt has failed
--   missed-runs     JSON: the group and the name of a schedule that has missed a run. A stored one's group is empty
--   deaths          JSON: a `Death` of deaths.py, but for its time
--   scaled-queues   the queues whose workers an operator starts when they are needed, as their timers report them
local recent = { FAILING = dq .. 'failing', MISSED = dq .. 'missed-runs', SCALED = dq .. 'scaled-queues' }

local DAY = 86400
local FAILING_SECONDS, MOST_MISSED, MOST_DEATHS, JOBS_NAMED = 3600, 100, 200, 20

function recent.note(key, member, time, keep_seconds, most)
  local is_new = try('ZADD', key, 'GT', exact(time), member)
  if not is_new then return end
  call('EXPIRE', key, keep_seconds)
  if is_new == 0 then return end
  call('ZREMRANGEBYSCORE', key, '-inf', exact(now - keep_seconds))
  if most then call('ZREMRANGEBYRANK', key, 0, -most - 1) end
end

function recent.note_failure(queue, time)
  if time > now - FAILING_SECONDS then recent.note(recent.FAILING, queue, time, FAILING_SECONDS) end
end

function recent.note_missed(schedule)
  recent.note(recent.MISSED, cjson.encode({ schedule.group or '', schedule.name }), now, DAY, MOST_MISSED)
end

-- `fates` are those of `hand_back.some`.
function recent.note_death(lease, cause, detail, fates)
  local jobs = {}
  for i = 1, math.min(#fates, JOBS_NAMED) do
    local fate = {}
    for at = 1, #fates[i], 2 do
      fate[fates[i][at]] = fates[i][at + 1]
    end
    jobs[i] = fate
  end
  -- A list, since an object's order may vary, and a step that is repeated must make the same member.
  -- stylua: ignore
  local death = cjson.encode({ lease.name, lease.pod ~= '' and lease.pod or try('HGET', lease.worker_key, 'hostname') or '',
    lease.pool or '', lease.version or '', lease.resource or '', lease.supervisor or lease.id, lease.queues, cause,
    detail:sub(1, 300), lease.is_draining or false, lease.held, jobs, lease.id .. ' ' .. lease.last_number })
  recent.note(dq .. 'deaths', death, now, DAY, MOST_DEATHS)
end

return recent
