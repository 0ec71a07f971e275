-- Settles a model call whose attempt has lost its claim. Only the worker that made the reservation knows its name.
-- KEYS  the ledgers
-- ARGV  1 the reservation; 2 what to add to each field of the ledgers, as JSON

for _, ledger in ipairs(KEYS) do
  if redis.call('HDEL', ledger, ARGV[1]) == 1 then
    for field, amount in pairs(cjson.decode(ARGV[2])) do redis.call('HINCRBY', ledger, field, amount) end
  end
end
