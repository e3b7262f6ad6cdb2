-- Stores one pipe's claim, drops the leases that have run out, and serves the waiting pipes by the rule in
-- src/shared/mod.rs. Running it twice changes nothing, and all totals are summed afresh, so a lost
-- reply or a deleted key heals at the next call. docs/shared.md has the layout of the keys.
--
-- Times are microseconds on the server's clock. Grants are running totals, and a pipe says how much
-- of them it has `seen`; the rest is owed to it, and counts as taken.

local key, id = KEYS[1], ARGV[1]
local numbers = {}
for index = 2, #ARGV do numbers[index - 1] = tonumber(ARGV[index]) end
local lease, last_expiry, held, seen_slots, seen_starts, wanted, weight, capacity, dated, started =
  unpack(numbers, 1, 10)

-- The fields of a record. From RATE on, a limit and an interval for each window.
local EXPIRY, HELD, SLOTS, STARTS, SEEN_SLOTS, SEEN_STARTS = 1, 2, 3, 4, 5, 6
local WANTED, WEIGHT, CAPACITY, TURN, DUE, RATE = 7, 8, 9, 10, 11, 12
local NEVER = 2 ^ 53

local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

local function starts_key(interval) return string.format('%s:starts:%.0f', key, interval) end
local function owed_starts(pipe) return pipe[STARTS] - pipe[SEEN_STARTS] end
local function still_wanted(pipe) return pipe[WANTED] - owed_starts(pipe) end

local function has_interval(pipe, interval)
  for index = RATE + 1, #pipe, 2 do
    if pipe[index] == interval then return true end
  end
end

local function date_starts(pipe, label, first, last)
  if first > last then return end
  for index = RATE + 1, #pipe, 2 do
    local starts = starts_key(pipe[index])
    for number = first, last do
      redis.call('ZADD', starts, 'NX', now, string.format('%s:%.0f', label, number))
    end
    redis.call('ZREMRANGEBYSCORE', starts, '-inf', now - pipe[index])
    redis.call('PEXPIRE', starts, math.ceil(pipe[index] / 1000) + 1)
  end
end

local pipes, last_turn = {}, 0
local fields = redis.call('HGETALL', key)
for index = 1, #fields, 2 do
  local pipe = cmsgpack.unpack(fields[index + 1])
  pipes[fields[index]] = pipe
  last_turn = math.max(last_turn, pipe[TURN])
end

local function next_turn()
  last_turn = last_turn + 1
  return last_turn
end

local old = pipes[id]
local own = { now + lease, held, seen_slots, seen_starts, seen_slots, seen_starts, wanted, weight, capacity, 0, NEVER }
for index = 11, #numbers do own[#own + 1] = numbers[index] end
if old and old[EXPIRY] > now then
  own[SLOTS], own[STARTS] = math.max(old[SLOTS], seen_slots), math.max(old[STARTS], seen_starts)
end
own[TURN] = old and still_wanted(old) > 0 and old[TURN] or next_turn()
pipes[id] = own
date_starts(own, id, dated + 1, started)

local taken, waiting, first_expiry, last_lease = 0, {}, NEVER, 0
for name, pipe in pairs(pipes) do
  local slots = pipe[HELD] + pipe[SLOTS] - pipe[SEEN_SLOTS]
  if pipe[EXPIRY] <= now or (slots == 0 and pipe[WANTED] == 0 and owed_starts(pipe) == 0) then
    -- A pipe whose lease ran out may have used its grants, so they count as starts.
    date_starts(pipe, name .. ':owed', pipe[SEEN_STARTS] + 1, pipe[STARTS])
    redis.call('HDEL', key, name)
    pipes[name] = nil
  else
    taken = taken + slots
    first_expiry, last_lease = math.min(first_expiry, pipe[EXPIRY]), math.max(last_lease, pipe[EXPIRY])
    if still_wanted(pipe) > 0 then waiting[#waiting + 1] = name end
  end
end
table.sort(waiting, function(a, b) return pipes[a][TURN] < pipes[b][TURN] end)

-- For each interval that has been looked at: how many starts are dated in it, and how many are owed.
local dated_in, owed_in = {}, {}

-- How many starts fit in the window now, and if none do, when one will.
local function room_in(limit, interval)
  local starts = starts_key(interval)
  if not dated_in[interval] then
    redis.call('ZREMRANGEBYSCORE', starts, '-inf', now - interval)
    dated_in[interval], owed_in[interval] = redis.call('ZCARD', starts), 0
    for _, pipe in pairs(pipes) do
      if has_interval(pipe, interval) then owed_in[interval] = owed_in[interval] + owed_starts(pipe) end
    end
  end
  local room = limit - dated_in[interval] - owed_in[interval]
  if room > 0 or -room >= dated_in[interval] then return math.max(room, 0), 0 end
  return 0, redis.call('ZRANGE', starts, 0 - room, 0 - room, 'WITHSCORES')[2] + interval
end

local function message(pipe, has_lapsed)
  return string.format('%.0f %.0f %.0f %.0f %d', now, pipe[SLOTS], pipe[STARTS], pipe[DUE] - now, has_lapsed)
end

local barrier = -1
for _, name in ipairs(waiting) do
  local pipe = pipes[name]
  local count, opening = still_wanted(pipe), 0
  for index = RATE, #pipe, 2 do
    local room, from = room_in(pipe[index], pipe[index + 1])
    count, opening = math.min(count, room), math.max(opening, from)
  end
  if count > 0 and pipe[WEIGHT] > 0 then
    local free = pipe[CAPACITY] - taken
    if pipe[CAPACITY] > barrier and free > 0 and (taken == 0 or pipe[WEIGHT] <= free) then
      count = math.min(count, math.max(math.floor(free / pipe[WEIGHT]), 1))
    else
      count, barrier = 0, math.max(barrier, pipe[CAPACITY])
    end
  end
  if count > 0 then
    pipe[SLOTS], pipe[STARTS], pipe[TURN] = pipe[SLOTS] + count * pipe[WEIGHT], pipe[STARTS] + count, next_turn()
    taken = taken + count * pipe[WEIGHT]
    for interval, owed in pairs(owed_in) do
      if has_interval(pipe, interval) then owed_in[interval] = owed + count end
    end
  end
  -- Nobody calls when a window opens or a lease runs out, so the pipe is told when to call itself.
  local due = math.min(opening > 0 and opening or NEVER, first_expiry)
  if count > 0 or due < pipe[DUE] then
    pipe[DUE] = due
    if name ~= id then
      redis.call('HSET', key, name, cmsgpack.pack(pipe))
      redis.call('PUBLISH', key .. ':' .. name, message(pipe, 0))
    end
  end
end

if pipes[id] then
  redis.call('HSET', key, id, cmsgpack.pack(own))
  redis.call('PEXPIRE', key, math.ceil((last_lease - now) / 1000) + 1)
end
return message(own, last_expiry > 0 and last_expiry <= now and 1 or 0)
