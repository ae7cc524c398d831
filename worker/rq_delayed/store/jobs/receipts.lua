-- A client may send a request again when its reply is lost. The job may have run and gone by then, so a request
-- that has changed something leaves a receipt, under a name that is its own. receipts.py makes the arguments.
--   receipts, receipts-before   hashes that expire: a request's name -> its answer
-- args: receipt (optional), spent (optional: an earlier request, which can't come again).
--       step (optional): the calls in one pipeline share a receipt, whose answer is the last step that was taken.
-- Invariant: a receipt lasts RECEIPT_MS, or until MOST_RECEIPTS others are kept.
local receipts = {}

local RECEIPTS, RECEIPTS_BEFORE = dq .. 'receipts', dq .. 'receipts-before'
local RECEIPT_MS, MOST_RECEIPTS = 15 * 60 * 1000, 25000

-- What this request was answered, if it has been here before.
function receipts.answer()
  local answer = args.receipt and (try('HGET', RECEIPTS, args.receipt) or try('HGET', RECEIPTS_BEFORE, args.receipt))
  return answer and (not args.step or tonumber(answer) >= args.step) and answer
end

function receipts.keep(answer)
  local size = args.receipt and try('HLEN', RECEIPTS)
  if not size then return end
  if size >= MOST_RECEIPTS or (size > 0 and call('PTTL', RECEIPTS) < RECEIPT_MS) then
    call('UNLINK', RECEIPTS_BEFORE)
    call('RENAME', RECEIPTS, RECEIPTS_BEFORE)
    call('PEXPIRE', RECEIPTS_BEFORE, RECEIPT_MS)
    size = 0
  end
  call('HSET', RECEIPTS, args.receipt, args.step or answer)
  if size == 0 then call('PEXPIRE', RECEIPTS, 2 * RECEIPT_MS) end
  if args.spent then call('HDEL', RECEIPTS, args.spent) end
end

return receipts
