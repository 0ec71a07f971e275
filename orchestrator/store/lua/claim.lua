-- Gives each attempt to the first worker that asks for it.
-- KEYS  1 the leases; 2 the agent's unclaimed dispatches; then the sessions
-- ARGV  1 the worker's claim; 2 the lease, in seconds; then a session id and a token for each
-- Returns each session's spec and state, or nil for both.

local found, ids, leases, due = {}, {}, {}, string.format('%.3f', now() + ARGV[2])
for i = 3, #KEYS do
  local id, offered = ARGV[2 * i - 3], ARGV[2 * i - 2]
  local token, claim, spec, state = unpack(redis.call('HMGET', KEYS[i], 'token', 'claim', 'spec', 'state'))
  local free = token == offered and (not claim or claim == ARGV[1])
  if free then
    redis.call('HSET', KEYS[i], 'claim', ARGV[1])
    ids[#ids + 1] = id
    leases[#leases + 1] = due
    leases[#leases + 1] = id
  end
  found[2 * i - 5], found[2 * i - 4] = free and spec, free and state
end
if #ids > 0 then
  redis.call('ZADD', KEYS[1], unpack(leases))
  redis.call('ZREM', KEYS[2], unpack(ids))
end
return found
