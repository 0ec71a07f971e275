-- Leases a webhook's next message to one server.
-- KEYS  1 the messages, by when each is due
-- ARGV  1 the seconds after which it is due again

local message = redis.call('ZRANGE', KEYS[1], '-inf', now(), 'BYSCORE', 'LIMIT', 0, 1)[1]
if message then redis.call('ZADD', KEYS[1], now() + ARGV[1], message) end
return message
