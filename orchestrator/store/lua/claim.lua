-- Gives an attempt to the first worker that asks for it.
-- KEYS  1 the session; 2 the leases; 3 the agent's unclaimed dispatches
-- ARGV  1 session id; 2 token; 3 the worker's claim; 4 the lease, in seconds
-- Returns the session's spec and state, or nil.

local token, claim, spec, state = unpack(redis.call('HMGET', KEYS[1], 'token', 'claim', 'spec', 'state'))
if token ~= ARGV[2] or (claim and claim ~= ARGV[3]) then return nil end
redis.call('HSET', KEYS[1], 'claim', ARGV[3])
redis.call('ZADD', KEYS[2], now() + ARGV[4], ARGV[1])
redis.call('ZREM', KEYS[3], ARGV[1])
return { spec, state }
