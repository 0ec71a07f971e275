-- Deletes a session that has ended, and its tasks, unless it has been retried since.
-- KEYS  1 the times at which sessions ended; 2 the summaries; 3 the owners of names; 4 the session; then the rest
-- ARGV  1 the time by which it must have ended; 2 the session's id; 3 the indexes, with spaces between;
--       4 the time from which what is kept of it waits to expire, or nothing if none is kept; then its tasks' ids
-- Returns 1 if it deleted a session, and otherwise 0.

local ended = redis.call('ZSCORE', KEYS[1], ARGV[2])
if not ended or tonumber(ended) > tonumber(ARGV[1]) then return 0 end
local existed, again = redis.call('EXISTS', KEYS[4]), table.remove(ARGV, 4)
if again == '' then redis.call('ZREM', KEYS[1], ARGV[2]) else redis.call('ZADD', KEYS[1], again, ARGV[2]) end
local name = redis.call('HGET', KEYS[4], 'owns')
if name and redis.call('HGET', KEYS[3], name) == ARGV[2] then redis.call('HDEL', KEYS[3], name) end
local indexes = table.remove(ARGV, 3)
for i = 2, #ARGV do
  redis.call('HDEL', KEYS[2], ARGV[i])
  for index in string.gmatch(indexes, '%S+') do redis.call('ZREM', index, ARGV[i]) end
end
for i = 4, #KEYS do redis.call('UNLINK', KEYS[i]) end
return existed
