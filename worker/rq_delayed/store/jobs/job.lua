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

-- Every job has these, and no feature depends on them. Reading any other one sets `is_special`.
local COMMON = { status = true, origin = true, created_at = true, enqueued_at = true, timeout = true, due = true }

-- RQ leaves the fields that it doesn't know when it stores a new job under an old id. So each of these has its
-- job's `created_at` in its value, and stands or falls together with the fields in its list.
local STAMPED = {
  ['dq:v1:func'] = NONE,
  ['dq:v1:lacked'] = NONE,
  ['dq:v1:callback_of'] = NONE,
  ['dq:v1:progress'] = NONE,
  ['dq:v1:log'] = NONE,
  ['dq:v1:trace'] = NONE,
  ['dq:v1:story'] = { 'dq:v1:crashes' },
  ['dq:v1:stamp'] = { 'dq:v1:checkpoint', 'dq:v1:hand_backs', 'dq:v1:in_vain', 'dq:v1:enqueued_at' },
}
-- These are both named and stamped. Each is stored as "<created_at> <value>", and the table has the value alone.
local LABELS = {
  ['dq:v1:key'] = 'key',
  ['dq:v1:debounce'] = 'debounce',
  ['dq:v1:not_before'] = 'not_before',
  ['dq:v1:stamp'] = 'progress',
  ['dq:v1:schedule'] = 'schedule',
  ['dq:v1:batch'] = 'batch',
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
    enqueued_at = nil, features = nil, execution = nil, execution_id = nil }
end

local function set(job, field, value)
  local name = NAMES[field]
  if name then job[name] = value end
  if COMMON[name] then return end
  job.is_special = true
  if STAMPED[field] then
    job.stamps = job.stamps or {}
    job.stamps[#job.stamps + 1] = value
  end
end

local function finish_reading(job)
  if job.stamps or job.crashes then settle(job, job.stamps or {}) end
  job.queue, job.stamps = job.queue or job.origin or '', nil
  return job
end

local function fill(job, fields)
  local values = try('HMGET', job.hash, unpack(fields)) or NONE
  for i = 1, #values do
    local value = values[i]
    if value and value ~= '' then set(job, fields[i], value) end
  end
  return finish_reading(job)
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
  return fill(job, FIELDS)
end

-- For a move that every job makes: reads only these fields if the job is queued where it was met, and else all.
function jobs.read_if_queued(id, queue, fields)
  local job = fill(jobs.new(id, queue), fields)
  return job.status == 'queued' and job.origin == queue and job or jobs.read(id, queue)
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

-- Half of a new job's fields are empty, which RQ reads as it does a missing one.
-- stylua: ignore
local MAY_BE_EMPTY = { started_at = true, ended_at = true, last_heartbeat = true, worker_name = true, group_id = true,
  success_callback_name = true, failure_callback_name = true, stopped_callback_name = true }

-- stylua: ignore
local CALLS_BACK = { success_callback_name = true, failure_callback_name = true, stopped_callback_name = true, webhooks = true }

local function read_fields(job)
  local size = try('HSTRLEN', job.hash, 'data')
  if not size then return NONE end
  size = size + call('HSTRLEN', job.hash, 'meta')
  if bytes_left > 0 and size <= INLINE_BYTES then
    bytes_left = bytes_left - size
    return call('HGETALL', job.hash)
  end
  local fields = {}
  job.left_out = {}
  for _, field in ipairs(call('HKEYS', job.hash)) do
    size = call('HSTRLEN', job.hash, field)
    local list = size > INLINE_BYTES / 2 and job.left_out or fields
    list[#list + 1] = field
    list[#list + 1] = list == job.left_out and size or call('HGET', job.hash, field)
  end
  return fields
end

-- Like `read`, and with `fields`, the hash as a flat list of `size` items, maybe `left_out`, the size of each
-- field that it lacks, and `calls_back`.
function jobs.read_whole(id, queue)
  local job, size = jobs.new(id, queue), 0
  local fields = read_fields(job)
  for i = 1, #fields, 2 do
    local field, value = fields[i], fields[i + 1]
    if value ~= '' or not MAY_BE_EMPTY[field] then
      fields[size + 1], fields[size + 2], size = field, value, size + 2
      local name = NAMES[field]
      if COMMON[name] and value ~= '' then
        job[name] = value
      elseif (name or STAMPED[field]) and value ~= '' then
        set(job, field, value)
      elseif CALLS_BACK[field] and value ~= '' then
        job.calls_back = true
      end
    end
  end
  if not (job.status or job.created_at) then return nil end
  fields[size + 1], job.fields, job.size = nil, fields, size -- Redis ends a list at the first nil
  finish_reading(job)
  return job.is_changed and jobs.read_whole(id, queue) or job
end

function jobs.add_field(job, field, value)
  local fields, size = job.fields, job.size
  fields[size + 1], fields[size + 2], fields[size + 3], job.size = field, value, nil, size + 2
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
