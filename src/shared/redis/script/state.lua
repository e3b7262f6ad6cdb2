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
