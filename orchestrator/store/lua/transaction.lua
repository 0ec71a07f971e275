-- The transaction: stores decisions, each one whole or not at all.
-- KEYS  1 the events stream; 2 the count of messages published for each agent
-- ARGV  1 the consumer group; 2 the decisions, as JSON; then blobs, which a write names by their position
-- Returns, for each decision, 1 if it was stored and 0 if it was made from a state that has changed since.

local results, overtaken = {}, {}
for i, decision in ipairs(cjson.decode(ARGV[2])) do
  local current = not overtaken[decision.key]
    and (redis.call('HGET', decision.key, 'version') or '0') == decision.version
    and (not decision.owner or (redis.call('HGET', decision.owner[1], decision.owner[2]) or '') == decision.owner[3])
    and (not decision.job or redis.call('XDEL', decision.job[1], decision.job[2]) == 1)
    -- Nothing to acknowledge means that another orchestrator has applied the event.
    and (not decision.entry or redis.call('XACK', KEYS[1], ARGV[1], decision.entry) == 1)
  if current then
    if decision.entry then redis.call('XDEL', KEYS[1], decision.entry) end
    for _, write in ipairs(decision.writes) do
      if write[1] == 'publish' then
        publish(KEYS[2], unpack(write, 2))
      elseif write[1] == 'reply' then
        -- Another service named this key, and it may be no list.
        redis.pcall('LPUSH', write[2], write[3])
      elseif write[1] == 'blob' then
        redis.call('HSET', write[2], write[3], ARGV[write[4]])
      elseif write[1] == 'cost' then
        -- Adds a task that has asked a model to its repository's record, with what only Redis knows of it.
        local ledger = redis.call('HMGET', write[3], 'paid', 'idle_ms', 'charged')
        if ledger[1] then
          local known = { ledger[3] or ledger[1], ledger[2] or '0', redis.call('GET', write[4]) or 'null', write[5] }
          redis.call('LPUSH', write[2], '[' .. table.concat(known, ',') .. ']')
          redis.call('LTRIM', write[2], 0, write[6] - 1)
          redis.call('EXPIRE', write[2], write[7])
        end
      else
        redis.call(unpack(write))
      end
    end
  else
    overtaken[decision.key] = true
  end
  results[i] = current and 1 or 0
end
return results
