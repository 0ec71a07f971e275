-- Publishes a dispatch again, if it is still the session's and still unclaimed.
-- KEYS  1 the session; 2 the count of messages published; 3 the agent's queue; 4 its bell; 5 its unclaimed dispatches
-- ARGV  1 session id; 2 token; 3 agent; 4 the message; 5 the number of the message that was lost

if tonumber(redis.call('ZSCORE', KEYS[5], ARGV[1])) ~= tonumber(ARGV[5]) then return end
local token, claim = unpack(redis.call('HMGET', KEYS[1], 'token', 'claim'))
if token == ARGV[2] and not claim then
  publish(KEYS[2], KEYS[3], KEYS[4], KEYS[5], ARGV[3], ARGV[1], ARGV[4])
elseif claim or not token then
  redis.call('ZREM', KEYS[5], ARGV[1])
end
