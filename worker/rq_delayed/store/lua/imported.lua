#!lua flags=allow-oom
-- Notes that a running job, which was put back, has now been imported. A repeat does nothing.
-- args: execution.
--#use lacked

local id, execution_id = split(args.execution)
local attempt, version = unpack(try('HMGET', rq .. 'job:' .. id, ATTEMPT, VERSION) or {})
if attempt == execution_id then forget_lack(id, version or '') end
