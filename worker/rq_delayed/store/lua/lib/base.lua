-- Opens every script.
-- KEYS[1]  RQ's key prefix with its colon. Every key is built from it, so a {hash tag} puts all in one slot.
-- ARGV[1]  the script's arguments, as a JSON object.
local call, call_safely, type, unpack = redis.call, redis.pcall, type, unpack -- locals are quicker
local rq = KEYS[1]

-- Redis 7.2.0 to 7.2.4 pass a round number to a command as "1e+8", which it refuses or stores as it is.
-- Valkey gives 7.2.4 as its version too, and is free of that from its own version 8.
local redis_version = redis.REDIS_VERSION_NUM or 0
if redis_version >= 0x070200 and redis_version <= 0x070204 and (redis.VALKEY_VERSION_NUM or 0) < 0x080000 then
  local function with_digits(run)
    return function(...)
      local words = {...}
      for i = 3, #words do -- after the command and its key
        local word = words[i]
        if type(word) == 'number' and word % 1 == 0 and math.abs(word) >= 1e7 then
          words[i] = string.format('%.0f', word)
        end
      end
      return run(unpack(words))
    end
  end
  call, call_safely = with_digits(call), with_digits(call_safely)
end

-- Redis can't roll a script back, so an error halfway would leave jobs half moved. An ACL can change between
-- any two calls, and a command can be renamed away. So each call first checks all that its script may run.
-- Only an ACL that covers every key under the prefix matches the key that it is checked with.
local may = redis.acl_check_cmd or function() return true end -- a server without it has no ACL

local function check_each(check, key)
  return --#checks
end

-- Stops the script if Redis would refuse any of the commands that `for_each` passes to its first argument.
-- errors.py reads the message.
local function stop_if_refused(for_each, ...)
  local refused, is_listed = {}, {}
  for_each(function(command, ...)
    local is_known, answer = pcall(may, command, ...)
    local key = ...
    local is_refused = not answer or (not is_known and string.find(answer, 'Invalid command'))
    if is_refused then
      local name = string.upper(command)
      if not is_known then
        name = name .. ' (renamed or disabled)'
      elseif key and key:sub(1, #rq) ~= rq or name == 'PUBLISH' then
        name = name .. ' on ' .. key
      end
      if not is_listed[name] then refused[#refused + 1], is_listed[name] = name, true end
    end
    return true
  end, ...)
  if refused[1] then error({err = 'NOPERM this user may not run ' .. table.concat(refused, ', ')}) end
end

-- For commands that are not in the source, each with its arguments. Call it before the first write.
local function require_rights(commands)
  stop_if_refused(function(check)
    for _, command in ipairs(commands) do check(unpack(command)) end
  end)
end

-- Stops the script with the error of a command. Redis's own words for a refusal may not name the command.
local function raise(reply, ...)
  require_rights({{...}})
  error(reply)
end

local are_known, verdict = pcall(check_each, may, rq .. '*')
if not (are_known and verdict) then
  stop_if_refused(check_each, rq .. '*')
elseif verdict == 'only reads' then -- it can stop anywhere, so it needs only the commands that it comes to
  call = function(...)
    local reply = call_safely(...)
    if type(reply) == 'table' and reply.err then raise(reply, ...) end
    return reply
  end
end

local dq = rq .. 'dq:v1:'
local DUE = 'dq:v1:due' -- a field of a job's hash, from its promotion to its claim
local args = cjson.decode(ARGV[1])
if args.needs then require_rights(args.needs) end -- what the caller will send next, to finish the step
local clock = args.test_clock or call('TIME') -- see scripts.py
local second = tonumber(clock[1])
local now = second + clock[2] / 1e6

-- Lua's own conversion keeps 14 digits, which would round a time to 0.1 ms.
local now_exactly = string.format('%.6f', now)

local function exact(number)
  return number == now and now_exactly or string.format('%.6f', number)
end

-- Anyone can put a value of the wrong type under a key. Scripts therefore check a key that a job needs with
-- `holds` before their first write for that job, and reach all other keys with `try`. Both note the key for
-- the caller's log.
local bad_keys, is_bad, types = {}, {}, {}

local function note_bad_key(key)
  if not is_bad[key] then bad_keys[#bad_keys + 1], is_bad[key] = key, true end
end

-- Like `call`, but returns nil if the key holds a value of the wrong type, or a counter that can't count on.
local function try(command, key, ...)
  local reply = call_safely(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  local err = reply.err
  if not (err:find('WRONGTYPE') or err:find('hash value is') or err:find('increment') or err:find('exhausted')) then
    raise(reply, command, key, ...)
  end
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
