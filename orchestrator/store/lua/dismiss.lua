-- Takes a job that starts no session out of the intake stream, and answers it, unless another orchestrator has.
-- KEYS  1 the intake stream; 2 the rejected stream; 3 the job's reply queue, if it gets a reply
-- ARGV  1 the entry; 2 the reply; then the rejection's fields, if it is rejected

if redis.call('XDEL', KEYS[1], ARGV[1]) == 0 then return end
if ARGV[3] then redis.call('XADD', KEYS[2], '*', unpack(ARGV, 3)) end
if KEYS[3] then redis.pcall('LPUSH', KEYS[3], ARGV[2]) end
