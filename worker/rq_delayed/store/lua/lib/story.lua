-- RQ stores nothing of an attempt that is retried, so the job's hash keeps the latest attempts that have no result.
-- Its field STORY holds, as JSON: created_at (tells it from a later job with the same id), dropped, attempts.
-- It comes with every claim, which is why it is kept small.
local STORY, MOST_ATTEMPTS, MOST_TRACE_BYTES = 'dq:v1:story', 10, 10000

-- `attempt` has: outcome, started, and maybe error and trace.
local function note_attempt(lease, job, attempt)
  local stored, created_at = unpack(call('HMGET', job, STORY, 'created_at'))
  if not created_at then return end
  local is_sound, story = pcall(cjson.decode, stored)
  if not (is_sound and type(story) == 'table' and story.created_at == created_at and type(story.attempts) == 'table') then
    story = {created_at = created_at, dropped = 0, attempts = {}}
  end
  attempt.ended, attempt.worker, attempt.pod, attempt.version = exact(now), lease.name, lease.pod, lease.version
  table.insert(story.attempts, attempt)
  if #story.attempts > MOST_ATTEMPTS then
    table.remove(story.attempts, 1)
    story.dropped = story.dropped + 1
  end
  local bytes = 0
  for i = #story.attempts, 1, -1 do
    bytes = bytes + #(story.attempts[i].trace or '')
    if bytes > MOST_TRACE_BYTES then story.attempts[i].trace = nil end
  end
  call('HSET', job, STORY, cjson.encode(story))
end
