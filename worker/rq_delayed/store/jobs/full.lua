-- At its maxmemory, Redis gets room again only if jobs go on. So they do, and their results may take it a little
-- over. Past that, a finished job is deleted as if its `result_ttl` were 0, and a failed one loses its traceback
-- and its log.
--   overshoot   hash: `bytes`, about how much has been stored since Redis last had room
local full = {}

local OVERSHOOT, MOST_BYTES, BYTES_PER_RESULT = dq .. 'overshoot', 8 * 1024 * 1024, 1000
local unkept, passed_over, passes_left = {}, {}, 50

local function is_spent() return args.is_full and (tonumber(try('HGET', OVERSHOOT, 'bytes')) or 0) >= MOST_BYTES end

function full.before_claim(claim)
  claim.reply.unkept = unkept
  if not args.is_full then call('DEL', OVERSHOOT) end
end

-- A result that is to be kept for ever is never dropped, so its job waits for room. It lets the jobs behind it go
-- first, as they may make that room, but not where keys promise an order.
function full.before_start(job, claim)
  if not (is_spent() and (tonumber(call('HGET', job.hash, 'result_ttl')) or args.default_result_ttl) < 0) then
    return nil
  end
  if job.place ~= 'list' or passed_over[job.id] or passes_left == 0 then return 'stall' end
  passed_over[job.id], passes_left = true, passes_left - 1
  require('jobs.places').put(job, 'list')
  table.insert(claim.reply.stalled, job.queue) -- or its list would wake the watcher at once
  return 'moved'
end

function full.on_end(job, outcome)
  local results = rq .. 'results:' .. job.id
  if not (outcome.result or outcome.commands or outcome.staged) or call('EXISTS', results) == 0 then return end
  if not is_spent() then
    local bytes = #((outcome.result or NONE)[5] or '') + call('HSTRLEN', job.hash, 'dq:v1:log')
    try('HINCRBY', OVERSHOOT, 'bytes', BYTES_PER_RESULT + bytes)
    call('EXPIRE', OVERSHOOT, 86400)
    return
  end
  if outcome.kind ~= 'finished' then
    call('UNLINK', results)
    call('HDEL', job.hash, 'dq:v1:log')
  elseif call('PTTL', job.hash) >= 0 then
    require('jobs.places').remove(job, 'finished')
    require('jobs.moves').erase(job)
  else
    return
  end
  unkept[#unkept + 1] = job.id
  count(dq .. 'stats:' .. job.queue, 'unkept', 1)
end

return full
