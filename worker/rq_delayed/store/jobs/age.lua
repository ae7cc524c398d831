#!lua flags=allow-oom,allow-cross-slot-keys
-- For rq_delayed.testing: brings the expiry of every key in the database nearer, as if time had passed.
-- args: milliseconds.
if not args.test_clock then return redis.error_reply('ERR only a test may move time') end

local workers = rq .. 'worker:' -- a live one would have renewed its registration
for _, key in ipairs(call('KEYS', '*')) do
  local left = call('PTTL', key)
  if left >= 0 and key:sub(1, #workers) ~= workers then
    call('PEXPIRE', key, string.format('%.0f', left - args.milliseconds))
  end
end
