-- A job as scripts see it: a table of its small fields, less the empty ones, and
--   id, hash   its id, and its key in Redis
--   queue      where it was met, which is its `origin` unless an entry is stale
local jobs = {}

-- The fields that each read brings, and their names in the table.
local NAMES = {
  status = 'status',
  origin = 'origin',
  created_at = 'created_at',
  enqueued_at = 'enqueued_at',
  started_at = 'started_at',
  ended_at = 'ended_at',
  last_heartbeat = 'last_heartbeat',
  worker_name = 'worker_name',
  timeout = 'timeout',
  ttl = 'ttl',
  enqueue_at_front = 'enqueue_at_front',
  enqueue_at_front_on_retry = 'enqueue_at_front_on_retry',
  rate_limit_key = 'rate_limit_key',
  dependency_id = 'dependency_id',
  group_id = 'group_id',
  ['dq:v1:attempt'] = 'attempt', -- the execution that we last started, until its outcome is stored
  ['dq:v1:due'] = 'due', -- from its promotion to its claim
  ['dq:v1:put_back_until'] = 'first_when_due', -- if this is its due time, it goes to the front of its queue
  ['dq:v1:place'] = 'lane_entry',
  ['dq:v1:front'] = 'asked_for_front',
  ['dq:v1:hold'] = 'hold',
  ['dq:v1:crashes'] = 'crashes',
  ['dq:v1:lacked'] = 'missing_code',
  ['dq:v1:ran_by'] = 'ran_by',
}

-- RQ leaves the fields that it doesn't know when it stores a new job under an old id. So each of these has its
-- job's `created_at` in its value, and stands or falls together with the fields in its list.
local STAMPED = {
  ['dq:v1:func'] = NONE,
  ['dq:v1:lacked'] = NONE,
  ['dq:v1:story'] = { 'dq:v1:crashes' },
  ['dq:v1:stamp'] = { 'dq:v1:checkpoint', 'dq:v1:hand_backs', 'dq:v1:in_vain', 'dq:v1:enqueued_at' },
}
-- These are both named and stamped. Each is stored as "<created_at> <value>", and the table has the value alone.
local LABELS = {
  ['dq:v1:key'] = 'key',
  ['dq:v1:debounce'] = 'debounce',
  ['dq:v1:not_before'] = 'not_before',
  ['dq:v1:stamp'] = 'progress',
}
for field, name in pairs(LABELS) do
  NAMES[field], STAMPED[field] = name, STAMPED[field] or NONE
end

-- The one check for a reused id.
function jobs.is_own(job, value) return value:find(job.created_at or '', 1, true) ~= nil end

-- Removes all that earlier jobs with this id have left. Returns those fields, as a set.
function jobs.drop_leftovers(job)
  local dropped = {}
  for field, companions in pairs(STAMPED) do
    local value = call('HGET', job.hash, field)
    if value and not jobs.is_own(job, value) then
      for _, each in ipairs({ field, unpack(companions) }) do
        dropped[each], job[NAMES[each] or each], job.is_changed = true, nil, true
        if not only_reads then call('HDEL', job.hash, each) end
      end
    end
  end
  return dropped
end

-- `stamps` are the values of the stamped fields that were read.
local function settle(job, stamps)
  if job.crashes then stamps[#stamps + 1] = call('HGET', job.hash, 'dq:v1:story') or nil end
  for _, value in ipairs(stamps) do
    if not jobs.is_own(job, value) then
      jobs.drop_leftovers(job)
      break
    end
  end
  for _, name in pairs(LABELS) do
    job[name] = job[name] and job[name]:match('^%S* (.*)$')
  end
end

local PREFIX = rq .. 'job:'

-- A job of which nothing has been read. The nils only size the table: growing it would cost more than a command.
-- stylua: ignore
function jobs.new(id, queue)
  return { id = id, hash = PREFIX .. id, queue = queue, status = nil, origin = nil, created_at = nil,
    features = nil, execution = nil, execution_id = nil }
end

-- Fills a job in from fields and their values, which stand `step` apart.
local function fill(job, fields, values, first_value, step)
  local stamps
  for i = 1, #fields, step do
    local field, value = fields[i], values[i + first_value - 1]
    if value and value ~= '' then
      local name = NAMES[field]
      if name then job[name] = value end
      if STAMPED[field] then
        stamps = stamps or {}
        stamps[#stamps + 1] = value
      end
    end
  end
  if stamps or job.crashes then settle(job, stamps or {}) end
  job.queue = job.queue or job.origin or ''
  return job
end

local FIELDS

-- Reads a job's fields into its table. It has no `status` if there is no such job.
function jobs.fill_in(job)
  if not FIELDS then
    FIELDS = {}
    for field in pairs(NAMES) do
      FIELDS[#FIELDS + 1] = field
    end
  end
  return fill(job, FIELDS, try('HMGET', job.hash, unpack(FIELDS)) or NONE, 1, 1)
end

-- Returns nil if there is no such job. A hash with no status is only what a late `save_meta()` has written.
function jobs.read(id, queue)
  local job = jobs.fill_in(jobs.new(id, queue))
  return job.status and job or nil
end

-- Empty for a job that has none.
function jobs.key_of(id) return (jobs.read(id) or NONE).key or '' end

-- Lua copies and hashes every byte that passes through it. A job process reads larger fields by itself.
local INLINE_BYTES, bytes_left = 32 * 1024, 4 * 1024 * 1024

-- Like `read`, and with `fields`, the whole hash as a flat list, and `left_out`, the size of each that it lacks.
function jobs.read_whole(id, queue)
  local job = jobs.new(id, queue)
  local size = try('HSTRLEN', job.hash, 'data')
  if not size then return nil end
  size = size + call('HSTRLEN', job.hash, 'meta')
  if bytes_left > 0 and size <= INLINE_BYTES then
    job.fields, job.left_out, bytes_left = call('HGETALL', job.hash), NONE, bytes_left - size
  else
    job.fields, job.left_out = {}, {}
    for _, field in ipairs(call('HKEYS', job.hash)) do
      size = call('HSTRLEN', job.hash, field)
      local list = size > INLINE_BYTES / 2 and job.left_out or job.fields
      list[#list + 1] = field
      list[#list + 1] = list == job.left_out and size or call('HGET', job.hash, field)
    end
  end
  if not job.fields[1] then return nil end
  fill(job, job.fields, job.fields, 2, 2)
  if not (job.status or job.created_at) then return nil end
  return job.is_changed and jobs.read_whole(id, queue) or job
end

-- The value of a stamped field that reads don't bring, unless it is an earlier job's.
function jobs.get_own(job, field)
  local value = try('HGET', job.hash, field)
  return value and jobs.is_own(job, value) and value or nil
end

function jobs.parents_key(job) return rq .. 'job::' .. job.id .. ':dependencies' end -- RQ's two colons

-- RQ gives the sets of a job's parents and dependents the job's own expiry.
function jobs.persist(job)
  if call('PERSIST', job.hash) == 0 then return end
  call('PERSIST', job.hash .. ':dependents')
  call('PERSIST', jobs.parents_key(job))
end

function jobs.asks_for_front(job)
  return job.enqueue_at_front == '1' or (job.enqueue_at_front_on_retry == '1' and job.ended_at ~= nil)
end

function jobs.keeps_its_turn(job, due) return due and tonumber(job.first_when_due or '') == tonumber(due) end

-- Changes when a job starts, ends, or is replaced by another with its id.
function jobs.mark_of(job)
  job = job or NONE
  return redis.sha1hex((job.created_at or '') .. (job.started_at or '') .. ' ' .. (job.ended_at or '')):sub(1, 8)
end

return jobs
