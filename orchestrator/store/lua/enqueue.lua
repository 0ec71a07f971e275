-- Moves a webhook's cursor along the feed, and adds the messages for that stretch, unless another server has.
-- KEYS  1 the messages, by when each is due; 2 the cursor
-- ARGV  1 where the cursor must be; 2 where it goes; 3 how long to keep both, in seconds; then the messages

if redis.call('GET', KEYS[2]) ~= ARGV[1] then return end
for i = 4, #ARGV do redis.call('ZADD', KEYS[1], now() - (#ARGV - i) / 1e4, ARGV[i]) end
redis.call('EXPIRE', KEYS[1], ARGV[3])
redis.call('SET', KEYS[2], ARGV[2], 'EX', ARGV[3])
