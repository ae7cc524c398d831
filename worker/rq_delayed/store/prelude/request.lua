-- A script's request, its time, and its reply. ARGV[1] is the request, as a JSON object.
--# selene: allow(unused_variable)
local NONE = {}
local args = cjson.decode(ARGV[1])
if args.needs then require_rights(args.needs) end -- what the caller will send next, to finish the step

local clock = args.test_clock or call_safely('TIME') -- see scripts.py
if clock.err then raise(clock, 'TIME') end
local second = tonumber(clock[1])
local now = second + clock[2] / 1e6
local now_exactly = string.format('%.6f', now)

-- Lua's own conversion keeps 14 digits, which would round a time to 0.1 ms.
local function exact(number) return number == now and now_exactly or string.format('%.6f', number) end

-- A record as Redis can send it: names and values in one list. What is false or empty is left out, and
-- replies.py reads that as its type's empty value.
local function named(record)
  local flat = {}
  for name, value in pairs(record) do
    if value and (type(value) ~= 'table' or value[1] ~= nil) then
      flat[#flat + 1] = name
      flat[#flat + 1] = type(value) == 'number' and value % 1 ~= 0 and exact(value) or value
    end
  end
  return flat
end
