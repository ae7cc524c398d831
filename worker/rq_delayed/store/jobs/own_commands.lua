-- Stores an outcome by the commands that the app's own classes would have sent: see rq_adapter/fence.py.
local own_commands = {}

local TYPE_ADDED_TO = { XADD = 'stream', ZADD = 'zset', LPUSH = 'list', RPUSH = 'list' }

function own_commands.check(_, outcome)
  for _, command in ipairs(outcome.commands) do
    local wanted = TYPE_ADDED_TO[command[1]]
    if wanted and not fits(command[2], wanted) then return 'rejected', command[2] end
  end
end

-- The commit has checked the rights. As in RQ's transaction, a mistake in one command stops no other.
function own_commands.before_store(job, outcome)
  call('HDEL', job.hash, 'dq:v1:attempt')
  for _, command in ipairs(outcome.commands) do
    local reply = call_safely(unpack(command))
    if type(reply) == 'table' and reply.err then
      note_bad_key(reply.err:find('WRONGTYPE') and command[2] or { command[1], reply.err })
    end
  end
  return true
end

return own_commands
