#!lua
-- Adds jobs by the commands that RQ, and the app's own classes, would have sent for them.
-- args: jobs: {id, created_at, the queue on whose list it goes or ''}..., commands, unique, and a receipt.
--       staged: the hashes that have large values. A command {'staged', key, one of those} stands for their HSET.
--       A number in a command stands for that entry of ARGV.
--       deferred: the ids of those that wait for parents.
--       batch: see joining.lua. With only_queued_join, a later call places the others.
--       only_checks: it stops before its first write.
-- Invariant: a request counts once, however often it comes, and its jobs get nothing from earlier ones.
local receipts = require('jobs.receipts')
local TYPE_OF = { HSET = 'hash', staged = 'hash', ZADD = 'zset', LPUSH = 'list', RPUSH = 'list', SADD = 'set' }

if args.staged or args.deferred or args.only_checks or args.batch then require_all_rights() end
local too_late = args.staged and require('jobs.staged').expect(args.staged)
if receipts.answer() then return end
if too_late then return too_late end
local plain = {}
for _, command in ipairs(args.commands) do
  for i = 1, ARGV[2] and #command or 0 do
    if type(command[i]) == 'number' then command[i] = ARGV[command[i]] end
  end
  if command[1] ~= 'staged' then plain[#plain + 1] = command end
  local wanted = TYPE_OF[command[1]]
  if wanted and not fits(command[2], wanted) then return refusal(command[2]) end
end
require_rights(plain)
local is_refused = args.batch and require('batches.joining').refusal(#args.jobs)
if is_refused then return is_refused end
if args.only_checks then return end

local used = {}
for _, job in ipairs(args.jobs) do
  local hash = rq .. 'job:' .. job[1]
  if fits(hash, 'hash') and types[hash] == 'hash' then
    local status = args.unique and call('HGET', hash, 'status')
    if status and status ~= 'canceled' then return { is_duplicate = true } end
    used[#used + 1] = job
  end
end
if used[1] then require_all_rights() end
for _, job in ipairs(used) do
  require('jobs.moves').make_way(unpack(job))
end
flush()

-- As in a transaction, a command that fails stops no other.
local failure
for _, command in ipairs(args.commands) do
  if command[1] == 'staged' then
    require('jobs.staged').take(command[2], command[3])
  else
    local reply = call_safely(unpack(command))
    failure = failure or (type(reply) == 'table' and reply.err and reply)
  end
end
for _, id in ipairs(args.deferred or NONE) do
  require('dependents.parents').note_earlier_ends(require('jobs.job').read(id))
end
if args.batch then
  local ids = {}
  for _, job in ipairs(args.jobs) do
    if job[3] ~= '' or not args.only_queued_join then ids[#ids + 1] = job[1] end
  end
  require('batches.joining').join(ids)
end
receipts.keep(1)
return failure
