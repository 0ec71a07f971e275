-- Adds an entry to the journal, together with the workspace's patch or the settling of a model call.
-- KEYS  1 the session; 2 its journal; 3 its blobs; then the ledgers
-- ARGV  1 claim; 2 the visit's field; 3 the entry's place in the visit; 4 the entry; 5 the draft, or '';
--       6 the reservation to settle, or ''; 7 what to add to each field of the ledgers, as JSON
-- Returns 0 for a stale claim, 2 if the session is paused, and otherwise 1.

if not holds(KEYS[1], ARGV[1]) then return 0 end
local length = redis.call('LLEN', KEYS[2])
local place = (redis.call('HGET', KEYS[1], ARGV[2]) or length) + ARGV[3]
-- Redis has lost entries that it acknowledged, so the worker's conversation is no longer the journal's.
if length < place then return 0 end
if length == place then
  redis.call('HSETNX', KEYS[1], ARGV[2], length)
  redis.call('RPUSH', KEYS[2], ARGV[4])
  if ARGV[5] ~= '' then redis.call('HSET', KEYS[3], 'draft', ARGV[5]) end
  for i = 4, #KEYS do
    if redis.call('HDEL', KEYS[i], ARGV[6]) == 1 then
      for field, amount in pairs(cjson.decode(ARGV[7])) do redis.call('HINCRBY', KEYS[i], field, amount) end
    end
  end
end
return redis.call('HGET', KEYS[1], 'paused') == '1' and 2 or 1
