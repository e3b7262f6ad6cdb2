-- The first part of the script: reads the request and the state of one name. The other files follow it, in the
-- order that `mod.rs` gives. docs/shared.md has the layout of the keys.

local records, index = KEYS[1], KEYS[2]
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]
local NEVER = 2 ^ 53

-- In Lua 5.4, a whole number may be an integer, whose product wraps around.
local function float(number) return number + 0.0 end

-- A number in 16 digits, which is how the index has them: every score there is 0, so it sorts by text. It takes two
-- halves because `%d` overflows on a 32-bit build, and `%f` is slow. In Lua 5.4, `%d` refuses a fraction.
local function digits(number)
  local low = number % 1e8
  return string.format('%08d%08d', (number - low) / 1e8, low - low % 1)
end

-- Whether a state that is missing may have been evicted, and is not just unused. It is nil if the server refuses
-- `INFO` in a script.
local function is_evicting()
  local function info(section)
    local text = request.info or redis.pcall('INFO', section)
    return type(text) == 'string' and text
  end
  local memory = info('memory')
  if not memory then return nil end
  if memory:find('maxmemory_policy:noeviction', 1, true) then return false end
  local function field(text, name) return tonumber(text:match('\n' .. name .. ':(%d+)') or 0) end
  local most = field(memory, 'maxmemory')
  if most > 0 and field(memory, 'used_memory') > 0.9 * most then return true end
  return field(info('stats') or '', 'evicted_keys') ~= request.evicted_keys
end

local packed_state = redis.call('HGET', records, 'state')
local may_be_evicted = not packed_state and is_evicting()
-- The caller asks for `INFO` itself, and calls again.
if may_be_evicted == nil then return false end

local function load_state()
  -- A full server refuses a script only at its first write, and only if that can take memory.
  local had_index = redis.call('ZADD', index, 0, '') == 0
  if packed_state and had_index then return cmsgpack.unpack(packed_state) end
  local is_torn = packed_state or had_index
  if is_torn then
    redis.call('DEL', records, index)
    redis.call('ZADD', index, 0, '')
    may_be_evicted = may_be_evicted or is_evicting() or false
  end
  local is_lost = may_be_evicted or is_torn or request.last_expiry > now
  return {
    -- Charges from before then may be missing.
    born = now,
    -- Until then nothing is granted, so that those who hold slots can say so again.
    grace_until = is_lost and now + request.grace or 0,
    may_be_evicted = may_be_evicted,
    is_costly_to_miss = (request.info or '') ~= '' or nil,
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

local function begin_grace()
  state.born, state.grace_until = math.max(state.born, now), math.max(state.grace_until, now + request.grace)
end
