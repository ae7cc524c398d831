#!lua flags=no-writes
-- Reads what a list shows of some jobs.
-- args: state, entries: {queue, id}..., time_field, most_bytes (of a description), head_bytes (of a payload).
-- Past a budget of bytes it stops, so there may be fewer rows than entries.
local jobs = require('jobs.job')

local LONGEST_READ = 256 * 1024 -- Lua copies a whole value, also to take its start
local has_scores = args.state == 'scheduled' or args.state == 'canceled' or args.state == 'failed'

local function read_unless_long(job, field)
  local size = try('HSTRLEN', job.hash, field) or 0
  return size > 0 and size <= LONGEST_READ and call('HGET', job.hash, field) or '', size
end

local rows, bytes_left = {}, 2 * 1024 * 1024
for i, entry in ipairs(args.entries) do
  local queue, id = entry[1], entry[2]
  local job = jobs.read(id) or jobs.new(id)
  local description, size = read_unless_long(job, 'description')
  local pod, version = require('versions.attempts').origin_of(job)
  local func = jobs.get_own(job, 'dq:v1:func')
  local is_named = func or description:sub(1, 200):find('^[^%s(.]+%.[^%s(]+%(') -- a method has no dot
  local data = is_named and '' or read_unless_long(job, 'data')
  rows[i] = named({
    id = id,
    queue = queue,
    state = args.state,
    mark = jobs.mark_of(job),
    description = description:sub(1, args.most_bytes),
    description_size = size,
    score = has_scores and try('ZSCORE', rq .. args.state .. ':' .. queue, id),
    index_entry = args.state == 'failed' and try('HGET', dq .. 'failures:' .. queue, id),
    entered_at = job[args.time_field],
    created_at = job.created_at,
    ended_at = job.ended_at,
    worker = job.worker_name,
    batch = job.batch,
    pod = pod,
    version = version,
    hand_backs = job.progress and tonumber(call('HGET', job.hash, 'dq:v1:hand_backs')),
    recorded_function = func and func:match('^%S* (.*)$'),
    data_head = data:sub(1, args.head_bytes),
  })
  bytes_left = bytes_left - #description - #data
  if bytes_left <= 0 then break end
end
return { rows = rows }
