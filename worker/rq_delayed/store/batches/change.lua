#!lua flags=allow-oom
-- Renews the lease of a batch's block, seals the batch, or cancels it. A repeat does nothing more.
-- args: id, and either lease (seconds from now) or mark (sealed or canceled).
-- Returns whether there is such a batch.
local batches = require('batches.batch')

local batch = batches.load(args.id)
if not batch then return end
if args.lease then
  batches.set_time(batch, 'open_until', now + args.lease)
elseif not (batch[args.mark] or (batch.sealed and batch.idle_since)) then -- one that has ended stays as it is
  batches.set_time(batch, args.mark, now)
  require('batches.ending').note_change(batch)
end
try('ZADD', batches.LOOKS, 'LT', exact(now + batch.keep), batch.id)
return { was_found = true }
