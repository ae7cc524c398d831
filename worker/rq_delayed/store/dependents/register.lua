#!lua flags=allow-oom
-- A step of registration.lua.
-- args: id.
return {
  has_more = require('dependents.registration').go_on(args.id),
  status = try('HGET', rq .. 'job:' .. args.id, 'status'),
}
