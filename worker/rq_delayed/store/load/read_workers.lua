#!lua flags=no-writes
-- The further steps in reading very many job processes. read.lua takes the first.
-- args: resource, cursor, after.
return require('load.workers')(args.resource, args.cursor, args.after)
