-- How every script talks to Redis. The prelude's names are in scope in all modules: names.yml lists them.
-- KEYS[1] is RQ's key prefix with its colon. Every key is built from it, so a {hash tag} puts all in one slot.
--# selene: allow(unused_variable)
local call, call_safely, type, unpack = redis.call, redis.pcall, type, unpack -- locals are quicker
local rq = KEYS[1]
local dq = rq .. 'dq:v1:'

-- Redis 7.2.0 to 7.2.4 pass a round number to a command as "1e+8", which it refuses or stores as it is.
-- Valkey gives 7.2.4 as its version too, and is free of that from its own version 8.
local redis_version = redis.REDIS_VERSION_NUM or 0
if redis_version >= 0x070200 and redis_version <= 0x070204 and (redis.VALKEY_VERSION_NUM or 0) < 0x080000 then
  local function with_digits(run)
    return function(...)
      local words = { ... }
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
      if not is_listed[name] then refused[#refused + 1] = name end
      is_listed[name] = true
    end
    return true
  end, ...)
  if refused[1] then error(redis.error_reply('NOPERM this user may not run ' .. table.concat(refused, ', '))) end
end

-- For commands that are not in the source, each with its arguments. Call it before the first write.
local function require_rights(commands)
  stop_if_refused(function(check)
    for _, command in ipairs(commands) do
      check(unpack(command))
    end
  end)
end

-- Stops the script with the error of a command. Redis's own words for a refusal may not name the command.
local function raise(reply, ...)
  require_rights({ { ... } })
  error(reply)
end

if only_reads then -- it can stop anywhere, so it needs only the commands that it comes to
  call = function(...)
    local reply = call_safely(...)
    if type(reply) == 'table' and reply.err then raise(reply, ...) end
    return reply
  end
end

local function require_each(for_each)
  local are_known, are_allowed = pcall(for_each, may, rq .. '*')
  if not (are_known and are_allowed) then stop_if_refused(for_each, rq .. '*') end
end

-- Each script starts with this. One that calls `require_all_rights` has only the modules checked that it requires
-- at its top, which is quicker. It makes that call before its first write if it will need others.
local check_all_commands

local function check_rights(first, all)
  check_all_commands = all
  require_each(first)
end

local function require_all_rights() require_each(check_all_commands) end

-- Anyone can put a value of the wrong type under a key. So a script checks a key that a job needs with `fits`
-- before its first write for that job, and reaches all other keys with `try`. The reply names such keys.
local bad_keys, is_bad, types = {}, {}, {}

local function note_bad_key(key)
  if not is_bad[key] then bad_keys[#bad_keys + 1] = key end
  is_bad[key] = true
end

-- Like `call`, but returns nil if the key has a value of the wrong type, or a counter that can't count on.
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
local function fits(key, wanted)
  local found = types[key] or call('TYPE', key).ok
  types[key] = found
  if found == wanted or found == 'none' then return true end
  note_bad_key(key)
  return false
end

-- The reply of a script that has written nothing, because it needs this key.
local function refusal(key) return redis.error_reply('WRONGTYPE the key ' .. key .. ' holds a value of the wrong type') end

-- The key `rq .. prefix .. queue`, for those that each job needs. Joining strings takes as long as a command.
local queues_keys = {}

local function of_queue(prefix, queue)
  local keys = queues_keys[queue]
  if not keys then
    keys = {}
    queues_keys[queue] = keys
  end
  local key = keys[prefix]
  if not key then
    key = rq .. prefix .. queue
    keys[prefix] = key
  end
  return key
end

-- Leaves out most of the queues for which the key `prefix .. queue` doesn't exist, with one command for
-- each 16. A few queues are not worth that command.
local function queues_with(prefix, queues)
  if #queues <= 4 then return queues end
  local found = {}
  for first = 1, #queues, 16 do
    local last, keys = math.min(first + 15, #queues), {}
    for i = first, last do
      keys[#keys + 1] = prefix .. queues[i]
    end
    for i = first, call('EXISTS', unpack(keys)) > 0 and last or 0 do
      found[#found + 1] = queues[i]
    end
  end
  return found
end

-- Wakes one client that blocks on this list.
local function wake(list, word)
  if call('EXISTS', list) == 0 then
    call('RPUSH', list, word or 1)
    call('EXPIRE', list, 5)
  end
end
