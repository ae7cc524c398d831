#!lua
-- Adds what has happened on some queues since the last call, by any timer, to the current minute.
--   history:<hour>:<queue>   string, expires: for each minute, three 32-bit numbers: the attempts that finished,
--                            those that failed, and the most jobs that were seen waiting
--   history-read:<queue>     string, expires: "<finished> <failed>", as the last call found the queue's totals
-- The totals are counted anyway, so a job costs Redis nothing more.
-- args: queues, unseen_are_new (the caller has lately been through all queues), scaled (see recent.lua).

-- After a longer gap, the minutes in which the jobs ended are unknown.
local GAP_SECONDS, KEEP_SECONDS = 90, 25 * 3600

local first = math.floor(second % 3600 / 60) * 3
for _, queue in ipairs(args.queues) do
  local finished, failed = unpack(try('HMGET', dq .. 'stats:' .. queue, 'finished', 'failed') or NONE)
  finished, failed = tonumber(finished) or 0, tonumber(failed) or 0
  local before =
    try('SET', dq .. 'history-read:' .. queue, string.format('%.0f %.0f', finished, failed), 'EX', GAP_SECONDS, 'GET')
  -- A queue that was deleted and is used again keeps its totals, which the mark tells from a new one's.
  local is_new = not before and finished + failed > 0 and try('HSET', dq .. 'stats:' .. queue, 'wasNoted', 1) == 1
  local finished_before, failed_before =
    string.match(before or is_new and args.unseen_are_new and '0 0' or '', '^(%d+) (%d+)$')
  finished, failed =
    math.max(0, finished - (finished_before or finished)), math.max(0, failed - (failed_before or failed))
  if finished + failed > 0 then try('HSET', dq .. 'stats:' .. queue, 'wasNoted', 1) end
  if failed > 0 then require('health.recent').note_failure(queue, now) end
  if args.scaled then require('health.recent').note(require('health.recent').SCALED, queue, now, GAP_SECONDS) end
  local waiting = require('jobs.places').count_queued(queue)
  if finished + failed + waiting > 0 then
    local key = dq .. 'history:' .. math.floor(second / 3600) .. ':' .. queue
    local found = try(
      'BITFIELD',
      key,
      'OVERFLOW',
      'SAT',
      'INCRBY',
      'u32',
      '#' .. first,
      finished,
      'INCRBY',
      'u32',
      '#' .. first + 1,
      failed,
      'GET',
      'u32',
      '#' .. first + 2
    )
    if found then
      if waiting > found[3] then call('BITFIELD', key, 'SET', 'u32', '#' .. first + 2, waiting) end
      call('EXPIRE', key, KEEP_SECONDS, 'NX')
    end
  end
end
