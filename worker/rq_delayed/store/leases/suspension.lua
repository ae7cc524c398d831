-- `rq suspend`: no job starts.
local suspension = {}

function suspension.before_claim(claim)
  if claim.want > 0 and not args.only_terminated then
    claim.is_suspended, claim.most_starts = true, 0
  end
end

return suspension
