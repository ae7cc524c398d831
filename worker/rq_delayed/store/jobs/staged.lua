-- Large values reach Redis by plain commands, in copies that a script renames into place: see large_values.py.
local staged = {}

local function copy_of(part, job) return dq .. 'staged:' .. part .. ':' .. job.execution end

function staged.check(job, outcome)
  for _, part in ipairs(outcome.staged) do
    if call('EXISTS', copy_of(part, job)) == 0 then return 'unstaged' end
  end
end

function staged.before_store(job, outcome)
  for _, part in ipairs(outcome.staged) do
    call('RENAME', copy_of(part, job), rq .. part .. ':' .. job.id)
    call('PERSIST', rq .. part .. ':' .. job.id)
  end
end

function staged.on_unrecorded(job) call('UNLINK', copy_of('job', job), copy_of('results', job)) end

-- For the scripts that add jobs. No copy outlasts the call. Returns an error if one has expired.
function staged.expect(copies)
  at_end(function() call('UNLINK', unpack(copies)) end)
  if call('EXISTS', unpack(copies)) < #copies then
    return redis.error_reply('ERR a large job took too long to arrive')
  end
end

-- Renaming costs nothing, so the few fields that the key has go to the large hash, and not the other way.
function staged.take(key, copy)
  for _, field in ipairs(call('HKEYS', key)) do
    if call('HEXISTS', copy, field) == 0 then call('HSET', copy, field, call('HGET', key, field)) end
  end
  call('PERSIST', copy)
  call('RENAME', copy, key)
end

return staged
