-- For the scripts that add jobs, which then are members from the same step.
-- args: batch: id, queue, most (members), adder (the job that makes the call; optional).
local batches, ending = require('batches.batch'), require('batches.ending')
local joining = {}

local order = args.batch
local batch = batches.load(order.id)

-- Ask before the first write. batches.py reads the message.
function joining.refusal(count)
  if batch and not fits(batch.pending, 'set') then return refusal(batch.pending) end
  local is_by_member = batch and order.adder and call('SISMEMBER', batch.pending, order.adder) == 1
  local cause = not batch and 'gone'
    or batch.canceled and 'canceled'
    or batch.sealed and not is_by_member and 'sealed'
    or batches.count(batch).total + count > order.most and 'full'
  return cause and redis.error_reply('ERR batch refuses: ' .. cause)
end

function joining.join(ids)
  for _, id in ipairs(batches.has_bad_ends(batch) and ids or NONE) do
    ending.note_return(batch, id)
  end
  for _, id in ipairs(ids) do
    later('SADD', batch.pending, id)
  end
  later('SADD', batch.key .. ':queues', order.queue)
  flush()
  ending.note_change(batch)
end

return joining
