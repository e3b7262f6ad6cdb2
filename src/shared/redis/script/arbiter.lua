-- The rule of crates/core/src/sharing/arbiter.rs, which explains it. Pipes have equal limits if they have the
-- same `signature`.

local MAX_STEPS = 32
local MAX_TURN, MIN_TURN, MAX_LATENESS = 50000, 5000, 250000
local WRAP = 2 ^ 52
-- Processes on the layout `v1` wake nobody here.
local V1_POLL = 100000

-- The members that have changed, by id. Each is written once, when the call is over.
local unsaved = {}

local function load_member(id)
  if unsaved[id] then return unsaved[id] end
  local packed = redis.call('HGET', records, id)
  return packed and cmsgpack.unpack(packed)
end

local function owed_starts(member) return math.max(member.granted_starts - member.seen_starts, 0) end
local function owed_cost(member) return owed_starts(member) > 0 and math.max(member.granted_cost - member.seen_cost, 0) or 0 end
local function still_wanted(member) return math.max(member.wanted - owed_starts(member), 0) end

-- What a member adds to the totals and to the index.
local function footprint(member)
  local is_metered = #member.meters > 0
  return {
    slots = member.held + (member.granted_slots - member.seen_slots) % WRAP,
    starts = is_metered and owed_starts(member) or 0,
    cost = is_metered and owed_cost(member) or 0,
    expiry = member.expiry,
    place = member.place > 0 and member.place,
  }
end

-- Changes the number in an entry of the index. Either number may be absent.
local function reindex(prefix, old, new, suffix)
  if old == new then return end
  if old then redis.call('ZREM', index, prefix .. digits(old) .. suffix) end
  if new then redis.call('ZADD', index, 0, prefix .. digits(new) .. suffix) end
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
    new = footprint(member)
    state.members, state.waiting = state.members + 1, state.waiting + (new.place and 1 or 0)
    state.slots, state.starts, state.cost = state.slots + new.slots, state.starts + new.starts, state.cost + new.cost
    state.last_lease = math.max(state.last_lease, member.expiry)
  elseif old then
    redis.call('HDEL', records, id)
  end
  unsaved[id] = member or nil
  reindex('e', old and old.expiry or false, new.expiry or false, id)
  reindex('q', old and old.place or false, new.place or false, id)
end

local function date_owed(member, except)
  charge_all(member.meters, except or {}, owed_starts(member), owed_cost(member))
end

local function remove_lapsed(id, member)
  replace(id, footprint(member), nil)
  date_owed(member)
end

local function first_expiry()
  local entry = state.members > 0 and redis.call('ZRANGEBYLEX', index, '[e', '(f', 'LIMIT', 0, 1)[1]
  return entry and tonumber(entry:sub(2, 17)) or NEVER
end

local function notice(member)
  return string.format('%.0f %.0f %.0f %.17g %d %s %s', member.serial, member.granted_slots, member.granted_starts,
    member.granted_cost, member.turn, digits(member.due), digits(now))
end

local messages = {}

local function tell(id, member)
  if id ~= request.id then messages[#messages + 1] = id .. ' ' .. notice(member) end
end

local function remind(id, member, due)
  if math.max(due, now) < member.due then
    member.due, unsaved[id] = math.max(due, now), member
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
  local old, before, cost = footprint(member), member.granted_cost, float(count) * member.cost
  member.granted_slots = (member.granted_slots + count * member.weight) % WRAP
  member.granted_starts, member.granted_cost = member.granted_starts + count, before + cost
  if member.granted_cost - before < cost then member.granted_cost = member.granted_cost * (1 + 2 ^ -52) end
  member.place, member.turn = 0, math.max(math.min(math.floor(MAX_TURN * float(member.capacity) / waiting), MAX_TURN), MIN_TURN)
  replace(id, old, member)
  tell(id, member)
end

-- `own` is the caller's member.
local function serve(own)
  local waiting, closed_until = state.waiting, math.max(state.paused_until, state.grace_until)
  local passed, passes, grants, is_held_back = 0, 0, 0, {}
  while state.waiting > passes do
    local entry = redis.call('ZRANGEBYLEX', index, '[q' .. digits(passed + 1), '(r', 'LIMIT', 0, 1)[1]
    if not entry then return end
    local id, is_last_look = entry:sub(18), passes == MAX_STEPS
    if is_last_look then
      if own.place == 0 then return end
      id = request.id
    end
    local member, count, opening = load_member(id), nil, nil
    if not is_held_back[member.signature] then
      if grants == MAX_STEPS and not is_last_look then return remind(id, member, now) end
      count, opening = room_for(member, waiting, closed_until)
    end
    if count then
      grant(id, member, count, waiting)
      grants = grants + 1
    else
      if opening then
        remind(id, member, math.min(opening, v1_load.slots + v1_load.starts > 0 and now + V1_POLL or NEVER))
      end
      -- With equal limits throughout, every pipe behind this one is held back.
      if state.common or closed_until > now then return end
      passed, passes, is_held_back[member.signature] = member.place, passes + 1, true
    end
    if is_last_look then return end
  end
end

-- Whether the server has forgotten a call that it answered, as a replica has that was promoted too soon.
local function has_forgotten(old)
  if not request.was_answered then return false end
  if old then return old.serial < request.member.serial - 1 end
  return request.last_expiry > now
end

-- Stores the caller's request, serves the queue, and returns the caller's member. It also returns whether
-- others may have been granted the caller's slots, since its record was gone and there was no grace.
local function sync()
  local id, own, lease, usage = request.id, request.member, request.lease, request.usage
  forget_blank_tallies()
  local expiry = first_expiry()
  if expiry <= now then
    for _, entry in ipairs(redis.call('ZRANGEBYLEX', index, '[e', '(e' .. digits(now + 1), 'LIMIT', 0, MAX_STEPS)) do
      remove_lapsed(entry:sub(18), load_member(entry:sub(18)))
    end
  end
  local old = state.members > 0 and load_member(id)
  if old and old.expiry <= now then
    remove_lapsed(id, old)
    old = nil
  end
  -- A request on a connection that was given up may come late.
  if old and old.serial >= own.serial then return old end
  local was_uncounted = not old and request.last_expiry > 0 and not request.is_in_grace and state.grace_until <= now
  if has_forgotten(old) then begin_grace() end
  if request.is_in_grace then state.born = math.max(state.born, now) end
  import_v1_starts(own.meters)
  if old and old.signature ~= own.signature then date_owed(old, own.meters) end
  charge_all(own.meters, {}, usage.starts, usage.cost)
  for _, each in ipairs(usage.refunds) do refund(own.meters[each.meter], each.granted_at, each.cost) end
  if usage.resumes then state.paused_until = 0 end
  if usage.pause > 0 then state.paused_until = math.max(state.paused_until, now + usage.pause) end
  for _, meter in ipairs(own.meters) do state.longest_interval = math.max(state.longest_interval, meter.interval) end

  if old and old.granted_starts > own.granted_starts and not request.is_in_grace then
    own.granted_slots, own.granted_starts, own.granted_cost = old.granted_slots, old.granted_starts, old.granted_cost
  end
  own.place, own.turn = old and old.place or 0, old and old.turn or 0
  own.expiry, own.due = math.min(now + lease, NEVER), math.min(now + math.floor(lease / 3), NEVER)
  local stays = lease > 0 and (own.held > 0 or own.wanted > 0 or owed_starts(own) > 0)
  replace(id, old and footprint(old), stays and own)
  if not stays then own.place = 0 end
  if lease == 0 then date_owed(own) end
  if not request.is_in_grace then serve(own) end
  if own.place > 0 then
    remind(id, own, math.max(expiry > now and expiry or first_expiry(), now + math.min(math.floor(lease / 10), MAX_LATENESS)))
  end
  return own, was_uncounted
end
