-- Does one thing under the claim on a checkpoint. Returns 0 if the claim is not this token's.
local claim, checkpoint, order, token, lease_ms = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]

local holder = redis.call('GET', claim)
if holder ~= token and (holder or order ~= 'take') then return 0 end
if order == 'release' then
  redis.call('DEL', claim)
else
  redis.call('SET', claim, token, 'PX', lease_ms)
  if order == 'save' then redis.call('SET', checkpoint, ARGV[4]) end
end
return 1
