-- Takes a job that starts no session out of the intake stream, and answers it, unless another orchestrator has.
-- KEYS  1 the intake stream; 2 the rejected stream
-- ARGV  1 the entry; 2 the job's reply queue, if it gets a reply; 3 the reply; then the rejection's fields, if it is rejected

if redis.call('XDEL', KEYS[1], ARGV[1]) == 0 then return end
if ARGV[4] then redis.call('XADD', KEYS[2], '*', unpack(ARGV, 4)) end
-- Another service named this key. Among KEYS, one that greenloop has no right to would fail the whole script.
if ARGV[2] ~= '' then redis.pcall('LPUSH', ARGV[2], ARGV[3]) end
