-- A heartbeat: sets the time at which some members of a sorted set lapse.
-- KEYS  1 the set
-- ARGV  1 the seconds; then the members

for i = 2, #ARGV do extend(KEYS[1], ARGV[i], now() + ARGV[1]) end
