-- Deletes a local engine's queue for one agent, unless a dispatch waits in it.
-- KEYS  1 the count of messages published; 2 the queue; 3 its bell; 4 its unclaimed dispatches
-- ARGV  1 the route

if redis.call('EXISTS', KEYS[4]) == 1 then return end
redis.call('DEL', KEYS[2], KEYS[3])
redis.call('HDEL', KEYS[1], ARGV[1])
