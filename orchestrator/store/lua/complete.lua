-- Ends an attempt: stores what it made and adds its event.
-- KEYS  1 the session; 2 its blobs; 3 the leases; 4 the events stream
-- ARGV  1 session id; 2 claim; 3 the event; then a name and a value for each blob

if not holds(KEYS[1], ARGV[2]) then return 0 end
add_event(KEYS[4], ARGV[1], ARGV[3])
if #ARGV > 3 then redis.call('HSET', KEYS[2], unpack(ARGV, 4)) end
redis.call('HDEL', KEYS[1], 'token', 'claim')
redis.call('ZREM', KEYS[3], ARGV[1])
return 1
