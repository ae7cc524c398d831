#!lua
-- Adds jobs by the commands that RQ, and the app's own classes, would have sent for them.
-- args: jobs: {key, id, created_at, the queue on whose list it goes or ''}..., commands, unique, and a receipt.
--       staged: the hashes that hold large values. A command {'staged', key, one of those} stands for their HSET.
--       A number in a command stands for that entry of ARGV.
--       only_checks: it stops before its first write.
-- Returns 1, or with `unique` 0 if a job with one of the ids exists, and then it stores none.
-- Invariant: a request counts once, however often it comes, and its jobs get nothing from earlier ones.
--#use receipts
local TYPE_OF = {HSET = 'hash', staged = 'hash', ZADD = 'zset', LPUSH = 'list', RPUSH = 'list', SADD = 'set'}

local function answer(reply)
  for _, copy in ipairs(args.staged or {}) do call('UNLINK', copy) end
  return reply
end

-- Renaming costs nothing, so the few fields that the key has go to the large hash, and not the other way.
local function take_staged(key, copy)
  for _, field in ipairs(call('HKEYS', key)) do
    if call('HEXISTS', copy, field) == 0 then call('HSET', copy, field, call('HGET', key, field)) end
  end
  call('PERSIST', copy)
  call('RENAME', copy, key)
end

if receipt_answer() then return answer(1) end
for _, copy in ipairs(args.staged or {}) do
  if call('EXISTS', copy) == 0 then return answer(redis.error_reply('ERR a large job took too long to arrive')) end
end
local plain = {}
for _, command in ipairs(args.commands) do
  for i = 1, ARGV[2] and #command or 0 do
    if type(command[i]) == 'number' then command[i] = ARGV[command[i]] end
  end
  if command[1] ~= 'staged' then plain[#plain + 1] = command end
  local wanted = TYPE_OF[command[1]]
  if wanted and not holds(command[2], wanted) then return answer(refusal(command[2])) end
end
require_rights(plain)
if args.only_checks then return 1 end

local reused = {}
for _, job in ipairs(args.jobs) do
  if holds(job[1], 'hash') and types[job[1]] == 'hash' then reused[#reused + 1] = job end
end
if reused[1] then
  if args.unique and call('HEXISTS', reused[1][1], 'created_at') == 1 then return answer(0) end
  --#use earlier_life
  for _, job in ipairs(reused) do end_earlier_life(unpack(job)) end
end

-- As in a transaction, a command that fails stops no other.
local failure
for _, command in ipairs(args.commands) do
  if command[1] == 'staged' then
    take_staged(command[2], command[3])
  else
    local reply = call_safely(unpack(command))
    failure = failure or (type(reply) == 'table' and reply.err and reply)
  end
end
keep_receipt(1)
return failure or 1
