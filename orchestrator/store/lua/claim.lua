-- Claims attempts: takes messages from the queues, and leases to the worker each unclaimed attempt that they name.
-- KEYS  1 the leases; then for each agent its queue, its bell and its unclaimed dispatches
-- ARGV  1 the worker's claim; 2 the lease, in seconds; 3 the prefix of sessions' keys; 4 whether this is a repeat;
--       then for each agent the worker's room, or nothing if it shares what the agent before it leaves
-- Returns the number of messages that were not steps, and then a spec and a state for each attempt.

local found, room = { 0 }, 0
local function give(id, spec, state)
  redis.call('ZADD', KEYS[1], string.format('%.3f', now() + ARGV[2]), id)
  found[#found + 1], found[#found + 2] = spec, state
end

-- The bell is left ringing for as long as the queue has messages.
local function take(queue, bell, unclaimed)
  -- It comes first because a full Redis refuses it. A step that began now could not store its result.
  redis.call('LPUSH', bell, '1')
  for _, message in ipairs(redis.call('RPOP', queue, room)) do
    local id, offered = string.match(message, '"id": ?"([^"@:]+)@([^"]+)"')
    if id then
      local token, claim, spec, state = unpack(redis.pcall('HMGET', ARGV[3] .. id, 'token', 'claim', 'spec', 'state'))
      local free = token == offered and not claim
      if free then
        give(id, spec, state)
        redis.call('HSET', ARGV[3] .. id, 'claim', ARGV[1])
        redis.call('ZREM', unclaimed, id)
        room = room - 1
      end
    else
      found[1] = found[1] + 1
    end
  end
  if redis.call('EXISTS', queue) == 1 then redis.call('LTRIM', bell, 0, 0) else redis.call('DEL', bell) end
end

if ARGV[4] == '1' then
  for _, id in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
    local claim, spec, state = unpack(redis.pcall('HMGET', ARGV[3] .. id, 'claim', 'spec', 'state'))
    if claim == ARGV[1] then give(id, spec, state) end
  end
  if #found > 1 then return found end
end
for i = 2, #KEYS, 3 do
  room = tonumber(ARGV[5 + (i - 2) / 3]) or room
  if redis.call('EXISTS', KEYS[i]) == 1 then take(unpack(KEYS, i, i + 2)) end
end
return found
