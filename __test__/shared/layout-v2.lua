-- The first part of the script: reads the request and the state of one name. The other files follow it, in the
-- order that `mod.rs` gives. docs/shared.md has the layout of the keys.

local records, index = KEYS[1], KEYS[2]
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
local NEVER = 2 ^ 53

-- Every score in the index is 0, so it sorts by text, and a number in it has 16 digits.
local function digits(number) return string.format('%016d', number) end

-- Whether a state that is missing may have been evicted, and is not just unused.
local function is_evicting()
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' or info:find('maxmemory_policy:noeviction', 1, true) then return false end
  local most = tonumber(info:match('\nmaxmemory:(%d+)') or 0)
  return most > 0 and tonumber(info:match('\nused_memory:(%d+)')) > 0.9 * most
end

local function load_state()
  local found = redis.call('EXISTS', records, index)
  -- A full server refuses a script only at its first write, and only if that can take memory.
  redis.call('ZADD', index, 0, '')
  if found == 2 then return cmsgpack.unpack(redis.call('HGET', records, 'state')) end
  if found == 1 then
    redis.call('DEL', records, index)
    redis.call('ZADD', index, 0, '')
  end
  local may_be_evicted = is_evicting()
  local is_lost = may_be_evicted or found == 1 or request.last_expiry > now
  return {
    born = now,
    -- Until then nothing is granted, so that those who hold slots can say so again.
    grace_until = is_lost and now + request.grace or 0,
    may_be_evicted = may_be_evicted,
    paused_until = 0,
    last_lease = 0,
    longest_interval = 0,
    last_place = 0,
    last_entry = 0,
    members = 0,
    waiting = 0,
    slots = 0,
    starts = 0,
    cost = 0,
    tallies = {},
  }
end

local state = load_state()
-- The meters of crates/core/src/sharing/meter.rs. A window's log is in the index.

local MAX_LOOKAHEAD = 16

local function log_of(label) return 'w' .. label .. '|' end

-- The time and the amount of an entry.
local function read_entry(log, entry) return tonumber(entry:sub(#log + 1, #log + 16)), tonumber(entry:sub(#log + 33)) end

local function refill_time(meter, amount) return amount * meter.interval / meter.limit end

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
  local entry = string.format('%s%016d%016d%.17g', log_of(meter.label), time, state.last_entry, amount)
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
    tally.blank_at = math.max(tally.blank_at, now) + refill_time(meter, amount)
  else
    forget_old(meter, tally)
    record(meter, tally, now, amount)
    tally.blank_at = now + meter.interval
  end
end

local function refund(meter, tally, granted_at, cost)
  -- The charge was lost with an earlier state.
  if granted_at < state.born then return end
  if meter.burst > 0 then
    tally.blank_at = tally.blank_at - refill_time(meter, cost)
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

local function apply(meters, except, usage)
  local is_done = {}
  for _, meter in ipairs(except) do is_done[meter.label] = true end
  for _, meter in ipairs(meters) do
    if not is_done[meter.label] then
      is_done[meter.label] = true
      local amount = meter.counts_cost and usage.cost or usage.starts
      if amount > 0 then charge(meter, amount) end
      local tally = meter.counts_cost and state.tallies[meter.label]
      for _, each in ipairs(tally and usage.refunds or {}) do
        refund(meter, tally, each.granted_at, each.cost)
      end
    end
  end
  if usage.resumes then state.paused_until = 0 end
  if (usage.pause or 0) > 0 then state.paused_until = math.max(state.paused_until, now + usage.pause) end
end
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
      local since = string.format('(%d', math.max(imported, now - meter.interval))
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
-- The rule of crates/core/src/sharing/arbiter.rs, which explains it. Pipes have equal limits if they have the
-- same `signature`.

local MAX_STEPS = 32
local MAX_TURN, MIN_TURN, MAX_LATENESS = 50000, 5000, 250000
local WRAP = 2 ^ 52
-- Processes on the layout `v1` wake nobody here.
local V1_POLL = 100000

local function load_member(id)
  local packed = redis.call('HGET', records, id)
  return packed and cmsgpack.unpack(packed)
end

local function owed_starts(member) return math.max(member.granted_starts - member.seen_starts, 0) end
local function owed_cost(member) return owed_starts(member) > 0 and math.max(member.granted_cost - member.seen_cost, 0) or 0 end
local function still_wanted(member) return math.max(member.wanted - owed_starts(member), 0) end

-- What a member adds to the totals and to the index.
local function footprint(id, member)
  local is_metered = #member.meters > 0
  return {
    slots = member.held + (member.granted_slots - member.seen_slots) % WRAP,
    starts = is_metered and owed_starts(member) or 0,
    cost = is_metered and owed_cost(member) or 0,
    lease = 'e' .. digits(member.expiry) .. id,
    place = member.place > 0 and 'q' .. digits(member.place) .. id,
  }
end

local function reindex(old, new)
  if old == new then return end
  if old then redis.call('ZREM', index, old) end
  if new then redis.call('ZADD', index, 0, new) end
end

-- Puts a member in place of a footprint. Either may be absent.
local function replace(id, old, member)
  if old then
    state.members, state.waiting = state.members - 1, state.waiting - (old.place and 1 or 0)
    state.slots, state.starts = math.max(state.slots - old.slots, 0), state.starts - old.starts
    state.cost = state.starts > 0 and math.max(state.cost - old.cost, 0) or 0
  end
  local new = {}
  if member then
    state.common = (state.members == 0 or state.common == member.signature) and member.signature
    if still_wanted(member) == 0 then
      member.place = 0
    elseif member.place == 0 then
      state.last_place = state.last_place + 1
      member.place = state.last_place
    end
    new = footprint(id, member)
    state.members, state.waiting = state.members + 1, state.waiting + (new.place and 1 or 0)
    state.slots, state.starts, state.cost = state.slots + new.slots, state.starts + new.starts, state.cost + new.cost
    state.last_lease = math.max(state.last_lease, member.expiry)
    redis.call('HSET', records, id, cmsgpack.pack(member))
  elseif old then
    redis.call('HDEL', records, id)
  end
  reindex(old and old.lease or false, new.lease or false)
  reindex(old and old.place or false, new.place or false)
end

local function date_owed(member, except)
  apply(member.meters, except or {}, { starts = owed_starts(member), cost = owed_cost(member) })
end

local function remove_lapsed(id, member)
  replace(id, footprint(id, member), nil)
  date_owed(member)
end

local function first_expiry()
  local entry = redis.call('ZRANGEBYLEX', index, '[e', '(f', 'LIMIT', 0, 1)[1]
  return entry and tonumber(entry:sub(2, 17)) or NEVER
end

local function notice(member)
  return string.format('%d %d %d %.17g %d %d %d', member.serial, member.granted_slots, member.granted_starts,
    member.granted_cost, member.turn, member.due, now)
end

local messages = {}

local function tell(id, member)
  if id ~= request.id then messages[#messages + 1] = id .. ' ' .. notice(member) end
end

local function remind(id, member, due)
  if math.max(due, now) < member.due then
    member.due = math.max(due, now)
    redis.call('HSET', records, id, cmsgpack.pack(member))
    tell(id, member)
  end
end

local barrier, meter_barriers = -1, {}

-- How many tasks a pipe may start now. If none, nil and when time alone may change that.
local function room_for(member, waiting, closed_until)
  for _, meter in ipairs(member.meters) do
    if (meter_barriers[meter.label] or -1) >= size_of(meter) then return nil, NEVER end
  end
  local count, opening = still_wanted(member), closed_until > now and closed_until
  for _, meter in ipairs(member.meters) do
    local room, time = room_in(meter, meter.counts_cost and member.cost or 1,
      meter.counts_cost and state.cost or state.starts + v1_load.starts)
    if room then
      count = math.min(count, room)
    else
      opening, meter_barriers[meter.label] = math.max(time, opening or 0), size_of(meter)
    end
  end
  if opening then return nil, opening end
  if member.weight == 0 then return count end
  local capacity, taken = member.capacity, state.slots + v1_load.slots
  if barrier >= capacity or taken >= capacity or (taken > 0 and member.weight > capacity - taken) then
    barrier = math.max(barrier, capacity)
    return nil, NEVER
  end
  local slots = math.min(capacity - taken, math.ceil(capacity / waiting))
  return math.min(count, math.max(math.floor(slots / member.weight), 1))
end

local function grant(id, member, count, waiting)
  local old, before, cost = footprint(id, member), member.granted_cost, count * member.cost
  member.granted_slots = (member.granted_slots + count * member.weight) % WRAP
  member.granted_starts, member.granted_cost = member.granted_starts + count, before + cost
  if member.granted_cost - before < cost then member.granted_cost = member.granted_cost * (1 + 2 ^ -52) end
  member.place, member.turn = 0, math.max(math.min(math.floor(MAX_TURN * member.capacity / waiting), MAX_TURN), MIN_TURN)
  replace(id, old, member)
  tell(id, member)
end

-- `own` is the caller's member, which is changed in place.
local function serve(own)
  local waiting, closed_until = state.waiting, math.max(state.paused_until, state.grace_until)
  local passed, has_granted = 0, false
  for step = 0, MAX_STEPS do
    local entry = state.waiting > 0 and redis.call('ZRANGEBYLEX', index, '[q' .. digits(passed + 1), '(r', 'LIMIT', 0, 1)[1]
    if not entry then return end
    local id = entry:sub(18)
    local member = id == request.id and own or load_member(id)
    if step == MAX_STEPS then
      if has_granted then return remind(id, member, now) end
      if own.place <= passed then return end
      id, member = request.id, own
    end
    local count, opening = room_for(member, waiting, closed_until)
    if count then
      grant(id, member, count, waiting)
      has_granted = true
    else
      remind(id, member, math.min(opening, v1_load.slots + v1_load.starts > 0 and now + V1_POLL or NEVER))
      if state.common or closed_until > now then return end
      passed = member.place
    end
  end
end

-- Stores the caller's request, serves the queue, and returns the caller's member.
local function sync()
  local id, own, lease = request.id, request.member, request.lease
  forget_blank_tallies()
  local expiry = first_expiry()
  if expiry <= now then
    for _, entry in ipairs(redis.call('ZRANGEBYLEX', index, '[e', '(e' .. digits(now + 1), 'LIMIT', 0, MAX_STEPS)) do
      remove_lapsed(entry:sub(18), load_member(entry:sub(18)))
    end
  end
  local old = load_member(id)
  if old and old.expiry <= now then
    remove_lapsed(id, old)
    old = nil
  end
  -- A cluster client may send a request twice, and one on a connection that was given up may come late.
  if old and old.serial >= own.serial then return old end
  import_v1_starts(own.meters)
  if old and old.signature ~= own.signature then date_owed(old, own.meters) end
  apply(own.meters, {}, request.usage)
  for _, meter in ipairs(own.meters) do state.longest_interval = math.max(state.longest_interval, meter.interval) end

  if old and old.granted_starts > own.granted_starts then
    own.granted_slots, own.granted_starts, own.granted_cost = old.granted_slots, old.granted_starts, old.granted_cost
  end
  own.place, own.turn = old and old.place or 0, old and old.turn or 0
  own.expiry, own.due = math.min(now + lease, NEVER), math.min(now + math.floor(lease / 3), NEVER)
  local stays = lease > 0 and (own.held > 0 or own.wanted > 0 or owed_starts(own) > 0)
  replace(id, old and footprint(id, old), stays and own)
  if not stays then own.place = 0 end
  if lease == 0 then date_owed(own) end
  if not request.is_in_grace then serve(own) end
  if own.place > 0 then
    remind(id, own, math.max(expiry > now and expiry or first_expiry(), now + math.min(math.floor(lease / 10), MAX_LATENESS)))
  end
  return own
end
-- The last part of the script: carries out the request, and saves the state.

-- On a server that evicts, a missing state costs a grace, so an unused one is kept for longer.
local LINGER = state.may_be_evicted and 60e6 or 1e6

local own = sync()
local is_in_grace = state.grace_until > now
if is_in_grace then own.due = math.min(own.due, state.grace_until) end

if state.members == 0 then state.last_lease = 0 end
-- The starts that a dead pipe owes are dated by the next call, however late that comes.
local owed_until = state.last_lease + (state.starts > 0 and state.longest_interval or 0)
local needed_until = math.max(owed_until, state.paused_until, math.max(state.grace_until, now) + LINGER)
for _, tally in pairs(state.tallies) do needed_until = math.max(needed_until, tally.blank_at) end
redis.call('HSET', records, 'state', cmsgpack.pack(state))
for _, key in ipairs({ records, index }) do
  redis.call('PEXPIREAT', key, string.format('%d', math.min(needed_until, NEVER) / 1000 + 1))
end

-- Last, so that a user who may not publish leaves the state whole. The first 16 characters of an id name its process.
for _, message in ipairs(messages) do redis.call('PUBLISH', request.channels .. message:sub(1, 16), message) end

local has_lapsed = request.last_expiry > 0 and request.last_expiry <= now
return { notice(own), has_lapsed and 1 or 0, is_in_grace and 1 or 0, state.may_be_evicted and 1 or 0 }
