-- Takes a turn of a rate limit, or holds its turns back. Times are in microseconds.
local key, order = KEYS[1], ARGV[1]

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local state = redis.call('HMGET', key, 'next', 'held')
local upcoming, held = tonumber(state[1] or 0), tonumber(state[2] or 0)
local wait = 0

if order == 'hold' then
  held = math.max(held, now + tonumber(ARGV[2]))
else
  local spacing, lead, patience = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
  if now < held then return { 'held', held - now } end
  wait = math.max(0, math.ceil(upcoming - lead - now))
  if wait > patience then return { 'late', wait } end
  upcoming = math.max(upcoming, now) + spacing
end

redis.call('HSET', key, 'next', string.format('%.0f', upcoming), 'held', string.format('%.0f', held))
redis.call('PEXPIREAT', key, string.format('%.0f', math.max(upcoming, held) / 1000 + 1000))
return { 'taken', wait }
