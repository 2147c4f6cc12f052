-- Replaces one member's row of a budget, and returns the other rows; nil while some may be missing.
-- A row is `serial steps tokens cost reserved_tokens reserved_cost`. The amounts are too large for
-- Lua's numbers, and are never read here.
local key, member, row, known = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == '1'
local kept_ms, grace_ms = ARGV[4], tonumber(ARGV[5])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function serial(text) return tonumber(text:match('^%d+')) end

local old = redis.call('HGET', key, member)
if known and not old then
  -- The server has lost its data. The other members get time to write their rows again.
  redis.call('HSET', key, 'wary', string.format('%.0f', now + grace_ms))
end
if not old or serial(old) < serial(row) then
  redis.call('HSET', key, member, row)
end
redis.call('PEXPIRE', key, kept_ms)

local fields, others = redis.call('HGETALL', key), {}
for at = 1, #fields, 2 do
  if fields[at] == 'wary' then
    if now < tonumber(fields[at + 1]) then return false end
  elseif fields[at] ~= member then
    others[#others + 1] = fields[at + 1]
  end
end
return others
