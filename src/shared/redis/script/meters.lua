-- The meters of crates/core/src/sharing/meter.rs. A window's log is in the index.

local MAX_LOOKAHEAD = 16

local function log_of(label) return 'w' .. label .. '|' end

-- The time and the amount of an entry.
local function read_entry(log, entry) return tonumber(entry:sub(#log + 1, #log + 16)), tonumber(entry:sub(#log + 33)) end

local function refill_time(meter, amount) return float(amount) * meter.interval / meter.limit end

local function size_of(meter) return meter.burst > 0 and meter.burst or meter.limit end

local function tally_of(meter)
  state.tallies[meter.label] = state.tallies[meter.label] or { sum = 0, blank_at = 0 }
  return state.tallies[meter.label]
end

local function forget_blank_tallies()
  for label, tally in pairs(state.tallies) do
    if tally.blank_at <= now then
      redis.call('ZREMRANGEBYLEX', index, '[' .. log_of(label), '(' .. log_of(label) .. '~')
      state.tallies[label] = nil
    end
  end
end

local function record(meter, tally, time, amount)
  state.last_entry = state.last_entry + 1
  local entry = log_of(meter.label) .. digits(time) .. digits(state.last_entry) .. string.format('%.17g', amount)
  redis.call('ZADD', index, 0, entry)
  tally.sum = tally.sum + amount
end

local function forget_old(meter, tally)
  local log = log_of(meter.label)
  local first, last = '[' .. log, '(' .. log .. digits(math.max(now - meter.interval + 1, 0))
  local entries = redis.call('ZRANGEBYLEX', index, first, last)
  for _, entry in ipairs(entries) do
    tally.sum = tally.sum - select(2, read_entry(log, entry))
  end
  if #entries > 0 then redis.call('ZREMRANGEBYLEX', index, first, last) end
end

local function charge(meter, amount)
  local tally = tally_of(meter)
  if meter.burst > 0 then
    if tally.blank_at <= now then tally.blank_at, tally.full_at = now, now end
    tally.blank_at = tally.blank_at + refill_time(meter, amount)
  else
    forget_old(meter, tally)
    record(meter, tally, now, amount)
    tally.blank_at = now + meter.interval
  end
end

local function refund(meter, granted_at, cost)
  local tally = state.tallies[meter.label]
  -- A charge from before the state was born is not in it.
  if not tally or granted_at < state.born then return end
  if meter.burst > 0 then
    local time = refill_time(meter, cost)
    if granted_at + time > (tally.full_at or 0) then tally.blank_at = tally.blank_at - time end
  elseif granted_at + meter.interval > now then
    record(meter, tally, granted_at, -cost)
  end
end

local function window_opening(meter, tally, spare)
  local log, left, opening = log_of(meter.label), tally.sum, tally.blank_at
  for _, entry in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. log, '(' .. log .. '~', 'LIMIT', 0, MAX_LOOKAHEAD)) do
    local time, amount = read_entry(log, entry)
    left, opening = left - amount, time + meter.interval
    if left <= spare then break end
  end
  return opening
end

-- How many starts of this amount fit now beside what is owed. If none does, nil and when one might.
local function room_in(meter, amount, owed)
  local tally = state.tallies[meter.label] or { sum = 0, blank_at = 0 }
  local size = size_of(meter)
  local spare, used = size - owed - math.min(amount, size), 0
  if spare < 0 then return nil, NEVER end
  if meter.burst > 0 then
    local opening = math.ceil(tally.blank_at - refill_time(meter, spare))
    if opening > now then return nil, opening end
    used = (tally.blank_at - now) * meter.limit / meter.interval
  else
    forget_old(meter, tally)
    if tally.sum > spare then return nil, window_opening(meter, tally, spare) end
    used = tally.sum
  end
  return amount > 0 and math.max(math.floor((size - owed - math.max(used, 0)) / amount), 1) or NEVER
end

local function charge_all(meters, except, starts, cost)
  local is_done = {}
  for _, meter in ipairs(except) do is_done[meter.label] = true end
  for _, meter in ipairs(meters) do
    local amount = meter.counts_cost and cost or starts
    if amount > 0 and not is_done[meter.label] then charge(meter, amount) end
    is_done[meter.label] = true
  end
end
