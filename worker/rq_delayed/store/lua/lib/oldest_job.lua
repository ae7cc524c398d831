-- For how many seconds a lease's oldest job has run. 0 if it has none.
-- An execution's id is its lease's id and 16 digits that grow with each claim, so only one record is read.
-- One with another lease's id is only held to record its verdict.
local function oldest_job_seconds(lease)
  local oldest, first
  for _, execution in ipairs(lease.held > 0 and try('HKEYS', lease.held_key) or {}) do
    local order = string.sub(execution, -16)
    if (not first or order < first) and string.sub(execution, -16 - #lease.id, -17) == lease.id then
      oldest, first = execution, order
    end
  end
  local started = oldest and tonumber(try('HGET', rq .. 'execution:' .. oldest, 'created_at') or '')
  return started and math.max(0, now - started) or 0
end
