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
