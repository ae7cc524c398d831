#!lua
-- Starts a batch. A repeat does nothing.
-- args: id, queue, description, keep, lease (seconds), callbacks (templates, by name).
local batches = require('batches.batch')

local key = batches.key(args.id)
for each, kind in pairs({ [key] = 'hash', [batches.ALL] = 'zset', [batches.LOOKS] = 'zset' }) do
  if not fits(each, kind) then return refusal(each) end
end
if batches.load(args.id) then return end
-- stylua: ignore
call('HSET', key, 'created', exact(now), 'idle_since', exact(now), 'open_until', exact(now + args.lease),
  'keep', args.keep, 'queue', args.queue, 'description', args.description)
for callback, template in pairs(args.callbacks) do
  call('HSET', key, callback, cmsgpack.pack(template), callback .. '_job', template.id)
end
call('ZADD', batches.ALL, exact(now), args.id)
call('ZADD', batches.LOOKS, exact(now + args.lease + args.keep), args.id)
