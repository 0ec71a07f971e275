-- Shared functions, put before every script. Lua does not roll back, so each script checks everything before its first write.

local clock
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] + time[2] / 1e6
  end
  return clock
end

-- A demoted primary may not know of the claim. It refuses the empty write, so that its "no" is never believed.
local function holds(session, claim)
  if redis.call('HGET', session, 'claim') == claim then return true end
  redis.call('HDEL', session, '')
  return false
end

-- The removal comes first because a script that has written once may go on in a Redis that is full.
local function extend(timers, id, due)
  redis.call('ZREM', timers, id)
  redis.call('ZADD', timers, due, id)
end

-- `event` is a JSON object with no `at`.
local function add_event(stream, id, event)
  redis.call('XADD', stream, '*', 'session', id, 'event', string.format('{"at":%.6f,', now()) .. string.sub(event, 2))
end

-- Messages are numbered, so that the length of a queue tells which of them have left it. The bell wakes one
-- idle worker.
local function publish(published, queue, bell, unclaimed, agent, id, message)
  if redis.call('LPUSH', queue, message) == 1 then redis.call('LPUSH', bell, '1') end
  redis.call('ZADD', unclaimed, redis.call('HINCRBY', published, agent, 1), id)
end

