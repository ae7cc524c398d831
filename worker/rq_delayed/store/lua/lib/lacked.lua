-- What a job remembers of the workers that could not import it. Its field LACKED holds, as JSON:
--   created_at  tells it from a later job with the same id
--   since       when it was first put back
--   by          the code that lacks it: see `code_of` in put_back.lua
--   trials      {resource, version, error} for each version that lacked it while on trial
--   only        {resource, version}, while no other has tried it. It is then in that version's `missing`
--#use execution version

local function read_lacked(job)
  local stored, created_at = unpack(try('HMGET', job, LACKED, 'created_at') or {})
  local is_sound, lacked = pcall(cjson.decode, stored)
  return is_sound and type(lacked) == 'table' and lacked.created_at == (created_at or '') and lacked or nil
end

-- Until when a worker with this patience lets the job wait: false if no longer, `if_new` if it has not waited yet.
local function end_of_wait(job, patience, if_new)
  local lacked = read_lacked(job)
  if not lacked then return if_new end
  local ttl, first_end = unpack(call('HMGET', job, 'ttl', PUT_BACK_UNTIL))
  local has_ttl = (tonumber(ttl) or 0) > 0 -- then its first wait has reached as far as that allows
  local ends = math.min(lacked.since + patience, has_ttl and tonumber(first_end) or math.huge)
  return ends > now + 1e-3 and exact(ends)
end

local function note_tried(id, lacked)
  if lacked.only then try('ZREM', version_key('missing', lacked.only), id) end
  lacked.only = nil
end

-- The job waits no more. If `importer` has imported it, then each other version on trial should have.
local function forget_lack(id, importer)
  local job = rq .. 'job:' .. id
  local lacked = read_lacked(job)
  try('HDEL', job, LACKED, PUT_BACK_UNTIL)
  if not lacked then return end
  note_tried(id, lacked)
  for _, trial in ipairs(importer and lacked.trials or {}) do
    if trial.version ~= importer then
      count_failure(trial, trial.error)
      try('HINCRBY', version_key('version', trial), 'unimportable', 1)
    end
  end
end
