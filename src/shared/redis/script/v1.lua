-- Counts what processes have recorded in the layout `v1`, and changes none of it. KEYS[3] is its hash, and
-- then come its sorted sets of starts, one for each meter that has `v1_key`. A cluster has none of them.

local EXPIRY, HELD, SLOTS, STARTS, SEEN_SLOTS, SEEN_STARTS = 1, 2, 3, 4, 5, 6

-- The slots that they hold or were granted, and the starts that they have not dated.
local function read_v1_load()
  local load = { slots = 0, starts = 0 }
  for _, packed in ipairs(KEYS[3] and redis.call('HVALS', KEYS[3]) or {}) do
    local pipe = cmsgpack.unpack(packed)
    if pipe[EXPIRY] > now then
      load.slots = load.slots + pipe[HELD] + pipe[SLOTS] - pipe[SEEN_SLOTS]
      load.starts = load.starts + pipe[STARTS] - pipe[SEEN_STARTS]
    end
  end
  return load
end

local function import_v1_starts(meters)
  for _, meter in ipairs(meters) do
    if type(meter.v1_key) == 'number' then
      local imported = (state.tallies[meter.label] or {}).imported_until or 0
      local since = '(' .. digits(math.max(imported, now - meter.interval))
      local starts = redis.call('ZRANGEBYSCORE', KEYS[meter.v1_key], since, '+inf', 'WITHSCORES')
      for position = 2, #starts, 2 do
        local tally, time = tally_of(meter), tonumber(starts[position])
        record(meter, tally, time, 1)
        tally.imported_until, tally.blank_at = time, math.max(tally.blank_at, time + meter.interval)
      end
    end
  end
end

local v1_load = read_v1_load()
