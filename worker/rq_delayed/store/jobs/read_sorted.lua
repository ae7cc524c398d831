#!lua flags=no-writes
-- Asks one question of each of many sorted sets of jobs, for merging them.
-- args: question, of: {key, argument}...
local ANSWERS = {}

-- How many scores are within this upper bound.
function ANSWERS.rank(key, bound) return try('ZCOUNT', key, '-inf', bound) or 0 end

function ANSWERS.score(key, rank) return (try('ZRANGE', key, rank, rank, 'WITHSCORES') or NONE)[2] or 'inf' end

-- The score at this rank, and when that job ended.
function ANSWERS.ending(key, rank)
  local id, score = unpack(try('ZRANGE', key, rank, rank, 'WITHSCORES') or NONE)
  return { score or 'inf', id and try('HGET', rq .. 'job:' .. id, 'ended_at') or '' }
end

local answers = {}
for i, each in ipairs(args.of) do
  answers[i] = ANSWERS[args.question](each[1], each[2])
end
return { answers = answers }
