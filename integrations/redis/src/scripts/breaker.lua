-- Carries out one order on a breaker, and publishes its new record.
-- A record is `version phase until held lease`, with times in microseconds by the server's clock.
local records, expiries = KEYS[1], KEYS[2]
local channel, id, order, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local span, seen = tonumber(ARGV[5]), tonumber(ARGV[6])
local HOUR = 3600e6

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local record = redis.call('HGET', records, id) or '0 closed 0 0 0'
local version, phase, till, held, holder = record:match('^(%d+) (%a+) (%d+) (%d+) (%x+)$')
version, till, held = tonumber(version), tonumber(till), tonumber(held)

local was_forced, done = phase == 'forced', false
local refusing = was_forced or now < till
local own = phase == 'probing' and holder == lease

-- Versions come from the clock, so that they still go up after a record has expired or was lost.
local function enter(new_phase, new_till)
  version, phase, till, holder, done = math.max(now, version + 1, seen + 1), new_phase, new_till, lease, true
end

if order == 'open' and (own or not refusing) then
  enter('open', now + span)
elseif order == 'probe' and not refusing and not (phase == 'closed' and version > seen) then
  enter('probing', now + span)
elseif order == 'free' and own then
  enter('probing', now)
elseif order == 'close' and not was_forced then
  enter('closed', 0)
elseif order == 'hold' and now + span > held then
  held, done = now + span, true
elseif order == 'force' then
  enter('forced', 0)
elseif order == 'reset' then
  enter('closed', 0)
  held = 0
end

local function whole(number) return string.format('%.0f', number) end

if done then
  local stale = redis.call('ZRANGEBYSCORE', expiries, 0, whole(now / 1000), 'LIMIT', 0, 16)
  if #stale > 0 then
    redis.call('HDEL', records, unpack(stale))
    redis.call('ZREM', expiries, unpack(stale))
  end

  -- A forced breaker does not close by itself, so late comers must hear of it, and of its reset.
  local kept = (was_forced or phase == 'forced') and 720 * HOUR or HOUR
  local expiry = (math.max(now, till, held) + kept) / 1000
  expiry = math.max(expiry, tonumber(redis.call('ZSCORE', expiries, id) or 0))
  record = table.concat({ whole(version), phase, whole(till), whole(held), holder }, ' ')
  redis.call('HSET', records, id, record)
  redis.call('ZADD', expiries, whole(expiry), id)
  local last = whole(tonumber(redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]))
  redis.call('PEXPIREAT', records, last)
  redis.call('PEXPIREAT', expiries, last)
  redis.call('PUBLISH', channel, id .. ' ' .. whole(now) .. ' ' .. record)
end
return { done and 1 or 0, now, record }
