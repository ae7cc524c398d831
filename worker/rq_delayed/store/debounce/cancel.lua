#!lua flags=allow-oom
-- Cancels the job that waits under a debounce name. One step, so that no later call's job is canceled in its place.
-- args: queue, name, and a receipt.
local places, receipts = require('jobs.places'), require('jobs.receipts')

if receipts.answer() then return { was_waiting = true } end
local bad_key = places.bad_key(args, 'canceled')
if bad_key then return refusal(bad_key) end

local job, place = require('debounce.runs').find_waiting(args.queue, args.name)
if not place then return end
places.remove(job, place)
require('jobs.moves').cancel(job)
if try('SISMEMBER', dq .. 'flows', args.queue) == 1 then require('flow.flow').load(args.queue) end -- as in remove.lua
receipts.keep(1)
return { was_waiting = true }
