-- What a gateway reads and notes in the registry, each in one round trip.

local operation, prefix = ARGV[1], KEYS[1]
local RESTING, TOOLS, NEWS = prefix .. 'resting', prefix .. 'provider-tools', 'godotz:v1:settled'

-- By Redis's clock, which all gateways share.
local function milliseconds()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- The message of the first that holds: the cluster's, the namespace's, the run's, or that of a run above it.
local function pause_of(credential)
  local scopes = {'*', string.match(credential.key_id, '^[^/]*')}
  if type(credential.run) == 'table' then
    scopes[3] = credential.run.id
    for i, parent in ipairs(credential.run.parents or {}) do scopes[3 + i] = parent.run end
  end
  local messages = redis.call('HMGET', prefix .. 'pauses', unpack(scopes))
  for i = 1, #scopes do
    if messages[i] then return messages[i] end
  end
  return ''
end

local function key_quota_and_pause(credential)
  local is_json, parsed = pcall(cjson.decode, credential)
  if not (is_json and type(parsed) == 'table' and type(parsed.key_id) == 'string') then return '', '', '' end
  local quotas = redis.call('HMGET', prefix .. 'quotas', string.match(parsed.key_id, '^[^/]*'), '*')
  return redis.call('GET', prefix .. 'key:' .. parsed.key_id) or '', quotas[1] or quotas[2] or '', pause_of(parsed)
end

local function look_up(token_hash)
  local found = redis.call('MGET', prefix .. 'open', prefix .. 'token:' .. token_hash, prefix .. 'routes-revision', TOOLS)
  if not found[1] then return nil end
  local credential = found[2] or ''
  local key, quota, pause = key_quota_and_pause(credential)
  local resting = redis.call('ZRANGE', RESTING, 0, -1, 'WITHSCORES')
  local now = #resting > 0 and milliseconds()
  for i = 2, #resting, 2 do resting[i] = resting[i] - now end
  return {credential, key, quota, pause, found[3] or '', found[4] or '', resting}
end

local function rest(upstream_id, length)
  local now = milliseconds()
  redis.call('ZREMRANGEBYSCORE', RESTING, '-inf', now)
  redis.call('ZADD', RESTING, 'GT', now + length, upstream_id)
  redis.call('PEXPIREAT', RESTING, redis.call('ZRANGE', RESTING, -1, -1, 'WITHSCORES')[2])
end

-- Gateways read the halts with the routes, so it gives those a new revision.
local function halt(route_name, revision, record, routes_revision)
  if redis.call('HSETNX', prefix .. 'halts', revision, record) == 0 then return end
  redis.call('SET', prefix .. 'routes-revision', routes_revision)
  redis.call('PUBLISH', NEWS, 'route:' .. route_name)
end

-- Each name is stored with what the gate permitted, so that a change of the gate outdates the note.
local function note_removed_tools(key_id, permitted, most, seconds, ...)
  local notes, has_news = prefix .. 'removed-tools:' .. key_id, false
  for _, name in ipairs({...}) do
    local known = redis.call('HGET', notes, name)
    if known ~= permitted and (known or redis.call('HLEN', notes) < tonumber(most)) then
      redis.call('HSET', notes, name, permitted)
      has_news = true
    end
  end
  redis.call('EXPIRE', notes, seconds)
  if has_news then redis.call('PUBLISH', NEWS, 'key:' .. key_id) end
end

local operations = {look_up = look_up, rest = rest, halt = halt, note_removed_tools = note_removed_tools}
return operations[operation](unpack(ARGV, 2))
