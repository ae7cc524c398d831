#!lua flags=no-writes
-- Reads batches, at a cost that their sizes don't change.
-- args: ids.
-- Returns a `BatchRecord` of batches.py for each that exists.
local batches = require('batches.batch')

local found = {}
for _, id in ipairs(args.ids) do
  local batch = batches.load(id)
  if batch then
    local texts = call('HMGET', batch.key, 'queue', 'description', 'on_complete_job', 'on_success_job')
    found[#found + 1] = named({
      id = id,
      now = exact(now),
      queue = texts[1],
      description = texts[2],
      counts = named(batches.count(batch)),
      created = batch.created,
      open_until = batch.open_until,
      is_sealed = batch.sealed ~= nil,
      is_canceled = batch.canceled ~= nil,
      idle_since = batch.idle_since,
      expires_at = batches.expires_at(batch),
      on_complete_job = batch.completed and texts[3],
      on_success_job = batch.succeeded and texts[4],
    })
  end
end
return { batches = found }
