#!lua
-- Indexes failures that a timer has read.
-- args: queue, failures: {id, ended_at (as it was read), ended (that as a number), version, failure}...
-- Invariant: a job that has changed since it was read is left out.
local added = 0
for _, each in ipairs(args.failures) do
  local is_unchanged = (try('HGET', rq .. 'job:' .. each.id, 'ended_at') or '') == each.ended_at
  if try('ZSCORE', rq .. 'failed:' .. args.queue, each.id) and is_unchanged and not each.ended_at:find('%s') then
    local ended = each.ended > 0 and each.ended or now
    require('failures.index').add(args.queue, each.id, each.failure, each.ended_at, ended, each.version)
    added = added + 1
  end
end
return { changed = added }
