-- Keeps a step of the server's clock from ending a lease early, or from bringing back a pause or a full window.

-- A smaller step back is waited out, and a call may take this much longer than the last to arrive.
local MAX_STEP = 1e6

-- Moves every time in the state back, so that what was left of each lease, window and pause is left again.
local function rewind(step)
  for _, field in ipairs({ 'paused_until', 'grace_until', 'last_lease' }) do state[field] = state[field] - step end
  for _, entry in ipairs(redis.call('ZRANGEBYLEX', index, '[e', '(f')) do
    local id = entry:sub(18)
    local member = load_member(id)
    local old = footprint(member)
    member.expiry, member.due = member.expiry - step, member.due - step
    replace(id, old, member)
  end
  for label, tally in pairs(state.tallies) do
    tally.blank_at = tally.blank_at - step
    local log = log_of(label)
    for _, entry in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. log, '(' .. log .. '~')) do
      local time = read_entry(log, entry)
      reindex(log, time, time - step, entry:sub(#log + 17))
    end
  end
end

-- The caller's `earliest` and `latest` are what the clock should say, by an earlier reply and its own clock.
local function check_clock()
  local last, latest = state.time or 0, (request.latest or NEVER) + MAX_STEP
  if now < last - MAX_STEP then
    rewind(math.max(last, request.earliest or 0) - now)
    begin_grace()
    -- The pipes date their refunds by the clock as it was.
    state.born = last
  elseif now > latest and last <= latest then
    begin_grace()
  else
    now = math.max(now, last)
  end
  -- A caller in a grace may have connected after a step, and must not hide it from one that can see it.
  state.time = request.is_in_grace and math.min(last, now) or now
end
