#!lua flags=no-writes
-- Reads what a list shows of some jobs, and none of their payloads.
-- args: queue, state, ids, time_field, most_bytes (of a description).
-- Returns for each {mark, description, its size, its score in the state's registry, its entry in the index of
-- failures, FIELDS...}. Past a budget of bytes it stops, so there may be fewer than the ids.
--#use selection

local LONGEST_READ = 256 * 1024 -- Lua copies a whole value, also to take its start
local FIELDS = {args.time_field, 'created_at', 'ended_at', 'worker_name', 'dq:v1:pod', 'dq:v1:version', 'dq:v1:ran_by',
  'dq:v1:hand_backs', 'dq:v1:stamp', 'dq:v1:func'}
local has_scores = args.state == 'scheduled' or args.state == 'failed'

local rows, bytes_left = {}, 2 * 1024 * 1024
for i, id in ipairs(args.ids) do
  local job = rq .. 'job:' .. id
  local size = try('HSTRLEN', job, 'description') or 0
  local description = size > 0 and size <= LONGEST_READ and call('HGET', job, 'description') or ''
  local values = try('HMGET', job, unpack(FIELDS)) or {}
  local row = {mark_of(id), description:sub(1, args.most_bytes), size,
    has_scores and try('ZSCORE', rq .. args.state .. ':' .. args.queue, id) or '',
    args.state == 'failed' and try('HGET', dq .. 'failures:' .. args.queue, id) or ''}
  for j = 1, #FIELDS do row[5 + j] = values[j] or '' end
  rows[i], bytes_left = row, bytes_left - #description
  if bytes_left <= 0 then break end
end
return rows
