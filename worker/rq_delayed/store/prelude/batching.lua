-- Writes of one kind to one key are gathered, and sent as one command by `flush` or at the script's end.
-- Those to one key keep their order.
--# selene: allow(unused_variable)
local gathered, writes, counters, last_steps = {}, {}, {}, {}

local function later(command, key, first, other)
  local write = gathered[key]
  local size = write and write[1] == command and write.size
  if not size or size >= 2000 then -- unpack() has a limit
    write, size = { command, key }, 2
    gathered[key], writes[#writes + 1] = write, write
  end
  write[size + 1] = first
  if other then write[size + 2] = other end
  write.size = size + (other and 2 or 1)
end

local function count(key, field, amount)
  local fields = counters[key]
  if not fields then
    fields = {}
    counters[key] = fields
  end
  fields[field] = (fields[field] or 0) + amount
end

-- With `for_key`, only if `later` has gathered writes to that key.
local function flush(for_key)
  if (for_key and not gathered[for_key]) or not (writes[1] or next(counters)) then return end
  for _, write in ipairs(writes) do
    try(unpack(write))
  end
  for key, fields in pairs(counters) do
    for field, amount in pairs(fields) do
      try('HINCRBYFLOAT', key, field, amount)
    end
  end
  gathered, writes, counters = {}, {}, {}
end

local function at_end(step) last_steps[#last_steps + 1] = step end

-- Takes what the script has returned: a record, an error or nothing.
local function finish(reply)
  flush()
  for _, step in ipairs(last_steps) do
    step()
    flush()
  end
  if reply and reply.err then return reply end
  reply = reply or {}
  reply.bad_keys = bad_keys
  return named(reply)
end
