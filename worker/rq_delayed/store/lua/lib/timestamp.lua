-- `now` in RQ's text format. Redis's Lua has no date library.
local function format_now()
  local day, second = math.floor(clock[1] / 86400), clock[1] % 86400
  -- Counted from 1 March 1968, each four years end with their leap day. This holds until February 2100.
  day = day + 671
  local years = math.floor((4 * day + 3) / 1461)
  day = day - math.floor(1461 * years / 4)
  local months = math.floor((5 * day + 2) / 153)
  day = day - math.floor((153 * months + 2) / 5)
  return string.format('%d-%02d-%02dT%02d:%02d:%02d.%06dZ',
    1968 + years + math.floor(months / 10), (months + 2) % 12 + 1, day + 1,
    math.floor(second / 3600), math.floor(second / 60) % 60, second % 60, clock[2])
end

local now_text

local function timestamp()
  now_text = now_text or format_now()
  return now_text
end
