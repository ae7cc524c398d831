-- `now` in RQ's text format. Redis's Lua has no date library.
local day, of_day = math.floor(clock[1] / 86400), clock[1] % 86400
-- Counted from 1 March 1968, each four years end with their leap day. This holds until February 2100.
day = day + 671
local years = math.floor((4 * day + 3) / 1461)
day = day - math.floor(1461 * years / 4)
local months = math.floor((5 * day + 2) / 153)
day = day - math.floor((153 * months + 2) / 5)

local date = string.format('%d-%02d-%02d', 1968 + years + math.floor(months / 10), (months + 2) % 12 + 1, day + 1)
local hour, minute = math.floor(of_day / 3600), math.floor(of_day / 60) % 60
return string.format('%sT%02d:%02d:%02d.%06dZ', date, hour, minute, of_day % 60, clock[2])
