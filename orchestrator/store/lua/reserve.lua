-- Reserves the most that a model call can cost. It counts as spent from now until the call is settled.
-- KEYS  1 the session; then the ledgers
-- ARGV  1 claim; 2 the reservation's field; 3 nanodollars; 4 tokens; then each ledger's two caps (-1 for none)
-- Returns {'stale'}, {'reserved'}, {'contended'} or {'spent', the ledger's place, nanodollars left, tokens left}.

if not holds(KEYS[1], ARGV[1]) then return { 'stale' } end
if redis.call('HEXISTS', KEYS[2], ARGV[2]) == 1 then return { 'reserved' } end
local usd, tokens, contended = tonumber(ARGV[3]), tonumber(ARGV[4]), false

local function left(ledger, field, cap)
  if tonumber(cap) < 0 then return 2 ^ 52 end
  return cap - (redis.call('HGET', ledger, field) or 0)
end

for i = 2, #KEYS do
  local usd_left, tokens_left = left(KEYS[i], 'charged', ARGV[2 * i + 1]), left(KEYS[i], 'tokens', ARGV[2 * i + 2])
  if usd > usd_left or tokens > tokens_left then
    local fields = redis.call('HGETALL', KEYS[i])
    for j = 1, #fields, 2 do
      if string.sub(fields[j], 1, 9) == 'reserved:' then
        local other = cjson.decode(fields[j + 1])
        if other[1] ~= KEYS[1] and holds(other[1], other[2]) then
          usd_left, tokens_left = usd_left + other[3], tokens_left + other[4]
        end
      end
    end
    if usd > usd_left or tokens > tokens_left then return { 'spent', i - 2, usd_left, tokens_left } end
    contended = true
  end
end
if contended then return { 'contended' } end
for i = 2, #KEYS do
  redis.call('HSET', KEYS[i], ARGV[2], cjson.encode({ KEYS[1], ARGV[1], ARGV[3], ARGV[4] }))
  redis.call('HINCRBY', KEYS[i], 'charged', ARGV[3])
  redis.call('HINCRBY', KEYS[i], 'tokens', ARGV[4])
end
return { 'reserved' }
