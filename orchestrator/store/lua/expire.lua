-- Deletes a session that has ended, and its tasks, unless it has been retried since.
-- KEYS  1 the times at which sessions ended; 2 the summaries; 3 the owners of names; 4 the session; then the rest
-- ARGV  the session's id, then its tasks' ids

if redis.call('ZREM', KEYS[1], ARGV[1]) == 0 then return end
local name = redis.call('HGET', KEYS[4], 'owns')
if name and redis.call('HGET', KEYS[3], name) == ARGV[1] then redis.call('HDEL', KEYS[3], name) end
for i = 1, #ARGV do redis.call('HDEL', KEYS[2], ARGV[i]) end
for i = 4, #KEYS do redis.call('UNLINK', KEYS[i]) end
