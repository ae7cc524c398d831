-- A job's key, by which it takes turns with the jobs of other keys.
local KEY = 'dq:v1:key' -- a field of its hash
local FLOWS = dq .. 'flows' -- see flow.lua

-- RQ leaves fields that it doesn't know, also when it stores a new job under an old id. So our producers put
-- the job's `created_at` in front of such a field's value. Returns the value if it is this job's, or else nil.
local function if_current(stamped, created_at)
  local at, value = string.match(stamped or '', '^(%S*) (.*)$')
  return at == created_at and value or nil
end

-- Empty for a job that has none.
local function key_of(id)
  return if_current(unpack(try('HMGET', rq .. 'job:' .. id, KEY, 'created_at') or {})) or ''
end

-- From now on, the queue's jobs are sorted by key before any is claimed. Returns nil if a key is of the wrong type.
local function mark_keyed(queue)
  return try('HSET', dq .. 'flow:' .. queue, 'keyed', 1) and try('SADD', FLOWS, queue)
end
