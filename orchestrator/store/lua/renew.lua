-- Tells a worker which of its attempts are still its own, and extends the leases that are a third used.
-- KEYS  1 the leases; then the sessions
-- ARGV  1 the lease, in seconds; then a session id and a claim for each

local held, time = {}, now()
for i = 2, #KEYS do
  local id = ARGV[2 * i - 2]
  held[i - 1] = holds(KEYS[i], ARGV[2 * i - 1]) and 1 or 0
  if held[i - 1] == 1 and (redis.call('ZSCORE', KEYS[1], id) or 0) - time < ARGV[1] * 2 / 3 then
    extend(KEYS[1], id, time + ARGV[1])
  end
end
return held
