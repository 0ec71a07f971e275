-- Deletes old entries, short of the first that some consumer group has not yet read and acknowledged.
-- KEYS  the streams
-- ARGV  1 how long an entry is kept, in seconds

for _, stream in ipairs(KEYS) do
  if redis.call('TYPE', stream).ok == 'stream' then
    local oldest = math.max(0, (now() - ARGV[1]) * 1000)
    for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
      local name, delivered = group[2], group[8]
      local pending = redis.call('XPENDING', stream, name)[2]
      local unread = redis.call('XRANGE', stream, '(' .. delivered, '+', 'COUNT', 1)[1]
      for _, id in pairs({ pending = pending or nil, unread = unread and unread[1] }) do
        oldest = math.min(oldest, string.match(id, '%d+'))
      end
    end
    redis.call('XTRIM', stream, 'MINID', string.format('%.0f', math.floor(oldest)))
  end
end
