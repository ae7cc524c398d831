#!lua flags=no-writes
-- Reads a queue's groups of failures.
-- args: queue.
local index = require('failures.index')

local queue, groups = args.queue, {}
local records = try('HGETALL', dq .. 'failure-groups:' .. queue) or NONE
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
local failed, indexed = try('ZCARD', rq .. 'failed:' .. queue) or 0, try('HLEN', dq .. 'failures:' .. queue) or 0
local lacks = math.max(failed - indexed, index.count_unindexed(queue))
return {
  groups = groups,
  replaced = require('failures.replaced').read(queue),
  lacks = lacks,
  stale = indexed - failed + lacks,
}
