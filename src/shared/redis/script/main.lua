-- The last part of the script: carries out the request, and saves the state.

-- Where a missing state costs a grace or two more round trips, an unused one is kept for longer.
local LINGER = (state.may_be_evicted or state.is_costly_to_miss) and 60e6 or 1e6

check_clock()
local own, was_uncounted = sync()
for id, member in pairs(unsaved) do redis.call('HSET', records, id, cmsgpack.pack(member)) end
local is_in_grace = state.grace_until > now
if is_in_grace then own.due = math.min(own.due, state.grace_until) end

if state.members == 0 then state.last_lease = 0 end
-- The starts that a dead pipe owes are dated by the next call, however late that comes.
local owed_until = state.last_lease + (state.starts > 0 and state.longest_interval or 0)
local needed_until = math.max(owed_until, state.paused_until, math.max(state.grace_until, now) + LINGER)
for _, tally in pairs(state.tallies) do needed_until = math.max(needed_until, tally.blank_at) end
redis.call('HSET', records, 'state', cmsgpack.pack(state))
local expiry = string.format('%.0f', math.floor(math.min(needed_until, NEVER) / 1000) + 1)
redis.call('PEXPIREAT', records, expiry)
redis.call('PEXPIREAT', index, expiry)

-- The first 16 characters of an id name its channel. Older processes have channels in other hash slots, where some
-- services let only the caller publish.
local unpublished = {}
for _, message in ipairs(messages) do
  local outcome = redis.pcall('PUBLISH', request.channels .. message:sub(1, 16), message)
  if type(outcome) == 'table' then unpublished[#unpublished + 1] = message end
end

local has_lapsed = request.last_expiry > 0 and request.last_expiry <= now
local is_displaced = was_uncounted and own.held > 0 and state.slots > own.capacity
return {
  notice(own), has_lapsed and 1 or 0, is_displaced and 1 or 0, is_in_grace and 1 or 0, state.may_be_evicted and 1 or 0,
  unpublished,
}
