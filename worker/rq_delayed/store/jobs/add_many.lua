#!lua
-- Stores jobs, and schedules or queues them. One request in JSON costs a client far less than a command for each job.
-- args: queue, is_keyed (a job that it queues has a key), jobs: {id, score, ttl, field, value...}..., and a receipt.
--       staged: a hash with the other fields of a single, large job.
--       batch: see joining.lua.
-- A job whose score is empty is queued, and only such a job has a ttl.
-- Outside a pipeline it may store only the first jobs, if the earlier ones with their ids take long to find.
-- Invariant: as in add.lua.
local receipts = require('jobs.receipts')

if args.staged or args.is_keyed or args.batch then require_all_rights() end
local too_late = args.staged and require('jobs.staged').expect({ args.staged })
local answered = receipts.answer()
if answered then return { stored = answered } end
local is_refused = too_late or args.batch and require('batches.joining').refusal(#args.jobs)
if is_refused then return is_refused end

local scheduled, list = rq .. 'scheduled:' .. args.queue, rq .. 'queue:' .. args.queue
local hashes, stored = {}, #args.jobs
for i, job in ipairs(args.jobs) do
  local place = job[2] == '' and list or scheduled
  if not fits(place, place == list and 'list' or 'zset') then return refusal(place) end
  hashes[i] = rq .. 'job:' .. job[1]
end

local function make_way(job)
  for field = 4, #job, 2 do
    if job[field] == 'created_at' then
      require('jobs.moves').make_way(job[1], job[field + 1], job[2] == '' and args.queue)
    end
  end
end

-- Most ids are new, which one command shows.
if call('EXISTS', unpack(hashes)) > 0 then
  require_all_rights()
  for _, hash in ipairs(hashes) do
    if not fits(hash, 'hash') then return refusal(hash) end
  end
  for i, job in ipairs(args.jobs) do
    if types[hashes[i]] == 'hash' then make_way(job) end
    stored = i
    if not args.step and require('jobs.lists').is_spent() then break end
  end
  flush()
end

-- Callers that share a request may give one id twice. The last job stands, in its own place.
local ids, last, is_due_soon = {}, {}, false
for i = 1, stored do
  ids[i], last[args.jobs[i][1]] = args.jobs[i][1], i
end
for i, job in ipairs(args.jobs) do
  local id, score, ttl = unpack(job, 1, 3)
  if last[id] == i then
    call('HSET', hashes[i], unpack(job, 4))
    if args.staged then require('jobs.staged').take(hashes[i], args.staged) end
    if ttl ~= '' then try('EXPIRE', hashes[i], ttl) end
    if score == '' then
      later('RPUSH', list, id)
    else
      later('ZADD', scheduled, score, id)
      is_due_soon = is_due_soon or tonumber(score) < now + 1
    end
  end
end
try('SADD', rq .. 'queues', list)
if args.is_keyed then require('flow.flow').mark_keyed(args.queue) end
if is_due_soon then wake(dq .. 'timer-bell:' .. args.queue) end
if args.batch then require('batches.joining').join(ids) end
receipts.keep(stored)
return { stored = stored }
