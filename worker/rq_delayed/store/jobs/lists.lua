-- The places that are lists of ids. places.lua says what these functions do.
-- Finding an id means walking the list, so a script that takes many jobs stops once `is_spent`.
local lists = {}

local MOST_WALKED, WINDOW, HOLE = 100000, 1000, 'dq:v1:removed'
local walked, windows = 0, nil

function lists.is_spent() return walked > MOST_WALKED end

-- From the tail, where the latest jobs are, or else from the head.
function lists.position(key, id, rank)
  flush()
  local size = try('LLEN', key) or 0
  local position = size > 0 and call('LPOS', key, id, 'RANK', rank or -1)
  walked = walked + (not position and size or rank and position or size - position)
  return position
end

-- For a script that removes many ids in the list's order: one search then finds many. Their positions are
-- marked, and removed in one walk at the end.
function lists.expect_many() windows = {} end

local function remove_in_window(key, id)
  local window = windows[key]
  if not window then
    window = { positions = {}, holes = 0 }
    windows[key] = window
    at_end(function() return window.holes > 0 and call('LREM', key, window.holes, HOLE) end)
  end
  local positions = window.positions
  if not (positions[id] and call('LINDEX', key, positions[id]) == id) then
    local first = lists.position(key, id, 1)
    if not first then return false end
    walked = walked + 10 * WINDOW -- what passes through Lua costs that much more
    for i, each in ipairs(call('LRANGE', key, first, first + WINDOW)) do
      positions[each] = first + i - 1
    end
  end
  call('LSET', key, positions[id], HOLE)
  window.holes = window.holes + 1
  return true
end

function lists.bad_key(place, job)
  local key = rq .. place.prefix .. job.queue
  return not fits(key, 'list') and key
end

local function may_be_on(place, job) return not place.only_with or job[place.only_with] ~= nil end

function lists.is_current(place, job) return may_be_on(place, job) or not require('jobs.places').find(job) end

function lists.has(place, queue, job)
  return may_be_on(place, job) and lists.position(rq .. place.prefix .. queue, job.id) and true
end

function lists.add(place, job, how)
  later(how == 'front' and 'LPUSH' or 'RPUSH', rq .. place.prefix .. job.queue, job.id)
end

function lists.remove(place, queue, job)
  local key = rq .. place.prefix .. queue
  if not (job.is_listed or may_be_on(place, job)) then return false end
  if windows then return remove_in_window(key, job.id) end
  return lists.position(key, job.id) and call('LREM', key, -1, job.id) == 1
end

function lists.count(place, queue)
  flush()
  return try('LLEN', rq .. place.prefix .. queue) or 0
end

-- For claims: takes ids from the head, up to `most` with one command. `close` puts back those that are unused.
function lists.source(name, key)
  local source, ids, taken, is_empty = { place = name }, NONE, 0, false

  function source.next(most)
    if taken == #ids and not is_empty then
      local popped = try('LPOP', key, most)
      ids, taken, source.is_stalled = popped or NONE, 0, popped == nil
      is_empty = #ids < most
    end
    if taken == #ids then return nil end
    taken = taken + 1
    return ids[taken]
  end

  function source.undo() taken = taken - 1 end

  function source.close()
    for i = #ids, taken + 1, -1 do
      call('LPUSH', key, ids[i])
    end
  end

  return source
end

return lists
