-- Turns due timers into events.
-- KEYS  1 the events stream; 2 the leases; 3 the alarms; 4 the attached runs
-- ARGV  1 the prefix of sessions' keys; 2 the time by which a lease or an attachment must have run out
-- Returns the time.

local time = now()
local function due(timers, by)
  local ids = redis.call('ZRANGE', timers, '-inf', by, 'BYSCORE', 'LIMIT', 0, 500)
  if #ids > 0 then redis.call('ZREM', timers, unpack(ids)) end
  return ipairs(ids)
end

for _, id in due(KEYS[2], ARGV[2]) do
  local token, claim = unpack(redis.call('HMGET', ARGV[1] .. id, 'token', 'claim'))
  if token and claim then
    -- From here on the worker can write nothing, even before the event is decided.
    redis.call('HDEL', ARGV[1] .. id, 'token', 'claim')
    add_event(KEYS[1], id, cjson.encode({ kind = 'lease-lost', token = token }))
  end
end
for _, id in due(KEYS[3], time) do
  local alarm = redis.call('HGET', ARGV[1] .. id, 'alarm')
  if alarm then add_event(KEYS[1], id, cjson.encode({ kind = 'alarm-rang', alarm = alarm })) end
end
for _, id in due(KEYS[4], ARGV[2]) do
  add_event(KEYS[1], id, '{"kind":"paused","command_ended":true}')
end
return string.format('%.6f', time)
