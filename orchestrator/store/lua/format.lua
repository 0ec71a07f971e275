-- Raises the format version, unless processes of the older one are still there.
-- KEYS  1 the format; 2 the processes that are present
-- ARGV  1 the new version

local found = tonumber(redis.call('GET', KEYS[1]))
if found and found >= tonumber(ARGV[1]) then return 1 end
if found and redis.call('ZCOUNT', KEYS[2], now(), '+inf') > 0 then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
return 1
