-- RQ's tools cancel and delete jobs with no word to us, and a record may outlive a lease whose keys are lost.
-- Walking everything for that would cost a queue that is held as much as one that runs. So a sweep draws samples,
-- and goes on only while it finds dead entries.
local sampling = { steps_left = 250 }

local SAMPLE, LARGER_SAMPLE = 4, 40

-- `sweep_once` takes the sample's size, and returns how many entries it removed.
function sampling.sweep(sweep_once)
  local size = SAMPLE
  while sampling.steps_left > 0 and sweep_once(size) > 0 do
    sampling.steps_left, size = sampling.steps_left - size, LARGER_SAMPLE
  end
end

-- For a hash whose values are two words. `remove_if_dead` takes a field and those, and returns whether it did.
function sampling.sweep_hash(key, remove_if_dead)
  sampling.sweep(function(size)
    local entries, removed = try('HRANDFIELD', key, size, 'WITHVALUES') or NONE, 0
    for i = 1, #entries, 2 do
      if remove_if_dead(entries[i], entries[i + 1]:match('^(%S*) ?(.*)$')) then removed = removed + 1 end
    end
    return removed
  end)
end

return sampling
