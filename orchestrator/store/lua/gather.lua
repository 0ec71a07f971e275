-- Moves what Celery producers have sent to the intake stream, so that no message is ever in neither.
-- KEYS  1 the intake stream; 2 the rejected stream; 3 where a misplaced key goes; then Celery's lists, by priority
-- ARGV  1 how many to move from each list; 2 how long a misplaced key is kept, in seconds

-- A producer that takes the one name for the other would otherwise shut every other producer out.
local function expect(key, wanted)
  local found = redis.call('TYPE', key).ok
  if found == 'none' or found == wanted then return end
  local reason = string.format('%s must be a %s. The %s of that name is now at %s.', key, wanted, found, KEYS[3])
  redis.call('XADD', KEYS[2], '*', 'reason', reason, 'key', '', 'entry', '', 'job', '')
  redis.call('RENAME', key, KEYS[3])
  redis.call('EXPIRE', KEYS[3], ARGV[2])
end

expect(KEYS[1], 'stream')
for i = 4, #KEYS do
  expect(KEYS[i], 'list')
  for _ = 1, math.min(ARGV[1], redis.call('LLEN', KEYS[i])) do
    redis.call('XADD', KEYS[1], '*', 'celery', redis.call('LINDEX', KEYS[i], -1))
    redis.call('RPOP', KEYS[i])
  end
end
