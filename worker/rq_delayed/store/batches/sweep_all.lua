#!lua flags=allow-oom
-- For rq_delayed.testing: a step of the sweep. With `is_first`, every batch is due for it.
-- Returns a `_Swept` of batches.py.
local batches = require('batches.batch')

for _, id in ipairs(args.is_first and try('ZRANGE', batches.LOOKS, 0, -1) or NONE) do
  later('ZADD', batches.LOOKS, 0, id)
end
flush()
local has_more, has_found = require('batches.sweep').step()
return { has_more = has_more, has_found = has_found }
