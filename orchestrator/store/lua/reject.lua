-- Takes a job out of the intake stream and says why, unless another orchestrator has.
-- KEYS  1 the intake stream; 2 the rejected stream; 3 the job's reply queue, if it names one
-- ARGV  1 the entry; 2 how many rejections are kept; 3 the reply; then the rejection's fields

if redis.call('XDEL', KEYS[1], ARGV[1]) == 0 then return end
redis.call('XADD', KEYS[2], 'MAXLEN', '~', ARGV[2], '*', unpack(ARGV, 4))
if KEYS[3] then redis.pcall('LPUSH', KEYS[3], ARGV[3]) end
