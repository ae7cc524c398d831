-- Opens every script.
-- KEYS[1]  RQ's key prefix with its colon. Every key is built from it, so a {hash tag} puts all in one slot.
-- ARGV[1]  the script's arguments, as a JSON object.
local call = redis.call
local rq = KEYS[1]
local dq = rq .. 'dq:v1:'
local DUE = 'dq:v1:due' -- a field of a job's hash, from its promotion to its claim
local args = cjson.decode(ARGV[1])
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6

-- Lua's own conversion keeps 14 digits, which would round a time to 0.1 ms.
local function exact(number)
  return string.format('%.6f', number)
end

-- Writes of one kind to one key are gathered, and sent as one command by flush().
local gathered, batches = {}, {}

local function later(command, key, first, second)
  local name = command .. key
  local batch = gathered[name]
  if not batch or #batch >= 2000 then -- unpack() has a limit
    batch = {command, key}
    gathered[name] = batch
    batches[#batches + 1] = batch
  end
  batch[#batch + 1] = first
  batch[#batch + 1] = second
end

local counters = {}

local function count(key, field, amount)
  counters[key] = counters[key] or {}
  counters[key][field] = (counters[key][field] or 0) + amount
end

local function flush()
  for _, batch in ipairs(batches) do call(unpack(batch)) end
  for key, fields in pairs(counters) do
    for field, amount in pairs(fields) do call('HINCRBYFLOAT', key, field, amount) end
  end
  gathered, batches, counters = {}, {}, {}
end

-- Wakes one client that blocks on the list `bell`.
local function ring(bell)
  if call('EXISTS', bell) == 0 then
    call('RPUSH', bell, 1)
    call('EXPIRE', bell, 5)
  end
end
