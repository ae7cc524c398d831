-- Runs in the Redis that has loaded a backup. Moves its keys, with their expiry, to the live Redis.
-- ARGV: that one's port, its spare database, and its password.
local BATCH_BYTES, BATCH_KEYS, TIMEOUT_MS = 2 ^ 20, 500, 60000 -- a batch is copied in memory

local batch, bytes = {}, 0
local function send()
  if #batch == 0 then return end
  redis.call('MIGRATE', '127.0.0.1', ARGV[1], '', ARGV[2], TIMEOUT_MS, 'REPLACE', 'AUTH', ARGV[3], 'KEYS', unpack(batch))
  batch, bytes = {}, 0
end

local cursor = '0'
repeat
  local found = redis.call('SCAN', cursor, 'COUNT', BATCH_KEYS)
  cursor = found[1]
  for _, key in ipairs(found[2]) do
    batch[#batch + 1], bytes = key, bytes + (redis.call('MEMORY', 'USAGE', key) or 0)
    if bytes >= BATCH_BYTES or #batch >= BATCH_KEYS then send() end
  end
until cursor == '0'
send()
