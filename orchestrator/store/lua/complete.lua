-- Ends attempts: stores what each made and adds its event.
-- KEYS  1 the leases; 2 the events stream; then a session and its blobs for each
-- ARGV  for each: the session id, the claim, the event, the number of blobs, and a name and a value for each blob

local at, ended = 1, {}
for i = 3, #KEYS, 2 do
  local last = at + 3 + 2 * ARGV[at + 3]
  if holds(KEYS[i], ARGV[at + 1]) then
    if last > at + 3 then redis.call('HSET', KEYS[i + 1], unpack(ARGV, at + 4, last)) end
    add_event(KEYS[2], ARGV[at], ARGV[at + 2])
    redis.call('HDEL', KEYS[i], 'token', 'claim')
    ended[#ended + 1] = ARGV[at]
  end
  at = last + 1
end
if #ended > 0 then redis.call('ZREM', KEYS[1], unpack(ended)) end
