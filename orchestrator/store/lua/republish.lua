-- Publishes a dispatch again, if it is still the session's and still unclaimed.
-- KEYS  1 the session; 2 the agent's queue; 3 its unclaimed dispatches; 4 the count of messages published
-- ARGV  1 session id; 2 token; 3 agent; 4 the message; 5 the number of the message that was lost

if tonumber(redis.call('ZSCORE', KEYS[3], ARGV[1])) ~= tonumber(ARGV[5]) then return end
local token, claim = unpack(redis.call('HMGET', KEYS[1], 'token', 'claim'))
if token == ARGV[2] and not claim then
  publish(KEYS[2], KEYS[3], KEYS[4], ARGV[3], ARGV[1], ARGV[4])
elseif claim or not token then
  redis.call('ZREM', KEYS[3], ARGV[1])
end
