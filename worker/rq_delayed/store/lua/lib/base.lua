-- Opens every script.
-- KEYS[1]  RQ's key prefix with its colon. Every key is built from it, so a {hash tag} puts all in one slot.
-- ARGV[1]  the script's arguments, as a JSON object.
local call, call_safely, type, unpack = redis.call, redis.pcall, type, unpack -- locals are quicker
local rq = KEYS[1]
local dq = rq .. 'dq:v1:'
local DUE = 'dq:v1:due' -- a field of a job's hash, from its promotion to its claim
local args = cjson.decode(ARGV[1])
local clock = args.test_clock or call('TIME') -- see scripts.py
local second = tonumber(clock[1])
local now = second + clock[2] / 1e6

-- Lua's own conversion keeps 14 digits, which would round a time to 0.1 ms.
local now_exactly = string.format('%.6f', now)

local function exact(number)
  return number == now and now_exactly or string.format('%.6f', number)
end

-- Redis can't roll a script back, so an error halfway would leave jobs half moved. Anyone can put a value
-- of the wrong type under a key. Scripts therefore check a key that a job needs with `holds` before their
-- first write for that job, and reach all other keys with `try`. Both note the key for the caller's log.
local bad_keys, is_bad, types = {}, {}, {}

local function note_bad_key(key)
  if not is_bad[key] then bad_keys[#bad_keys + 1], is_bad[key] = key, true end
end

-- Like `call`, but returns nil if Redis refuses.
local function try(command, key, ...)
  local reply = call_safely(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  note_bad_key(key)
  return nil
end

-- Whether a key is of this type, or free to become so.
local function holds(key, wanted)
  types[key] = types[key] or call('TYPE', key).ok
  if types[key] == wanted or types[key] == 'none' then return true end
  note_bad_key(key)
  return false
end

-- The reply of a script that has written nothing, because it needs this key.
local function refusal(key)
  return redis.error_reply('WRONGTYPE the key ' .. key .. ' holds a value of the wrong type')
end

-- Leaves out most of the queues for which the key `prefix .. queue` doesn't exist, with one command for
-- each 16. A few queues are not worth that command.
local function with_key(prefix, queues)
  if #queues <= 4 then return queues end
  local found = {}
  for first = 1, #queues, 16 do
    local last, keys = math.min(first + 15, #queues), {}
    for i = first, last do keys[#keys + 1] = prefix .. queues[i] end
    if call('EXISTS', unpack(keys)) > 0 then
      for i = first, last do found[#found + 1] = queues[i] end
    end
  end
  return found
end

-- Writes of one kind to one key are gathered, and sent as one command by flush().
local gathered, batches = {}, {}

local function later(command, key, first, other)
  local by_key = gathered[command]
  if not by_key then
    by_key = {}
    gathered[command] = by_key
  end
  local batch = by_key[key]
  local size = batch and batch.size
  if not batch or size >= 2000 then -- unpack() has a limit
    batch = {command, key, first, other, size = other and 4 or 3}
    by_key[key], batches[#batches + 1] = batch, batch
  else
    batch[size + 1], batch[size + 2], batch.size = first, other, size + (other and 2 or 1)
  end
end

local counters = {}

local function count(key, field, amount)
  local fields = counters[key] or {}
  counters[key], fields[field] = fields, (fields[field] or 0) + amount
end

local function flush()
  if not (batches[1] or next(counters)) then return end
  for _, batch in ipairs(batches) do try(unpack(batch, 1, batch.size)) end
  for key, fields in pairs(counters) do
    for field, amount in pairs(fields) do try('HINCRBYFLOAT', key, field, amount) end
  end
  gathered, batches, counters = {}, {}, {}
end

-- Wakes one client that blocks on this list.
local function wake(list, word)
  if call('EXISTS', list) == 0 then
    call('RPUSH', list, word or 1)
    call('EXPIRE', list, 5)
  end
end
