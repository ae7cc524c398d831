#!lua flags=no-writes
-- Reads the groups of failures of some queues. Past a budget it stops, so there may be fewer indexes than queues.
-- args: queues.
local index = require('failures.index')

local function read_groups(queue)
  local groups, records = {}, try('HGETALL', dq .. 'failure-groups:' .. queue) or NONE
  for i = 1, #records, 2 do
    local members = index.members_key(queue, records[i])
    local id, time = unpack(try('ZRANGE', members, -1, -1, 'WITHSCORES') or NONE)
    local first, about = records[i + 1]:match('^(%S*) (.*)$')
    about = id and cjson.decode(about)
    groups[#groups + 1] = id
      and named({
        id = records[i],
        ['function'] = about[1],
        kind = about[2],
        place = about[3],
        first_version = about[4],
        first = first,
        last = time,
        size = call('ZCARD', members),
        last_job = id,
        last_line = (try('HGET', dq .. 'failures:' .. queue, id) or ''):match('^%S* %S* (.*)$'),
      })
  end
  return groups
end

local indexes, groups_left = {}, index.MOST_GROUPS
for i, queue in ipairs(args.queues) do
  local groups, registry = read_groups(queue), rq .. 'failed:' .. queue
  local failed, indexed = try('ZCARD', registry) or 0, try('HLEN', dq .. 'failures:' .. queue) or 0
  local lacks = math.max(failed - indexed, index.count_unindexed(queue))
  local expired = try('ZCOUNT', registry, 0, exact(now)) or 0
  indexes[i] = named({
    groups = groups,
    replaced = require('failures.replaced').read(queue),
    lacks = lacks,
    stale = indexed - failed + lacks + math.min(expired, indexed),
  })
  groups_left = groups_left - #groups
  if groups_left <= 0 then break end
end
return { indexes = indexes }
