-- The ledger's operations, each atomic over all the accounts of a request.
--
-- An account has two keys: a hash with the total charged in each calendar period (and, under "<period>:start", when
-- that period began), and a sorted set of open reservations by deadline. A reservation is charged at once and refunded
-- on settling, so whatever a crash leaves behind errs against the spender.
--
-- A reservation also has a key of its own, its receipt, which settling deletes. So it is settled once, however often
-- and however late that is tried. The receipt holds the audit event for a call that nobody settles.
--
-- Amounts travel as decimal strings, because Lua would print a large number with an exponent.

local operation, prefix = ARGV[1], KEYS[1]
local request = cjson.decode(ARGV[2])
local event = ARGV[3]
local accounts, starts = request.accounts, request.starts

local OPEN, CALLS, DEADLINES, NEWS = prefix .. 'open', prefix .. 'calls', prefix .. 'deadlines', 'godotz:v1:settled'
-- What a receipt holds in place of an event.
local LOGGED, CANCELLED = 'logged', 'cancelled'
local RECEIPT_SECONDS, CANCELLED_SECONDS = '604800', '3600'

for _, account in ipairs(accounts) do
  account.totals, account.holds = prefix .. 'totals:' .. account.name, prefix .. 'holds:' .. account.name
end

local function receipt_of(id) return prefix .. 'receipt:' .. id end
local function decimal(number) return string.format('%.0f', number) end
local function hold_of(account) return request.id .. ':' .. request.bound[account.unit] end
local function call() return request.id .. ' ' .. accounts[1].name end
local function log(entry) redis.call('XADD', CALLS, 'MAXLEN', '~', request.most_calls, '*', 'event', entry) end

-- For each period in turn, its total and its start.
local function read_totals(account)
  local fields = {}
  for i, period in ipairs(starts) do fields[2 * i - 1], fields[2 * i] = period[1], period[2] end
  return redis.call('HMGET', account.totals, unpack(fields))
end

local function start_of(account) return tonumber(starts[account.period][3]) end

local function charged(account, stored)
  local total, start = stored[2 * account.period - 1], stored[2 * account.period]
  return total and tonumber(start) >= start_of(account) and tonumber(total) or 0
end

local function held(account)
  local sum, start = 0, start_of(account)
  for _, hold in ipairs(redis.call('ZRANGEBYSCORE', account.holds, request.now, '+inf')) do
    local at, amount = string.match(hold, ':(%d+):(%d+)$')
    if tonumber(at) >= start then sum = sum + tonumber(amount) end
  end
  return sum
end

local function read()
  local account = accounts[1]
  local open = held(account)
  return {charged(account, read_totals(account)) - open, open}
end

local function has_refused(account)
  account = account or accounts[1]
  local refused = redis.call('HMGET', account.totals, 'refused', 'refused:start')
  return (refused[1] == account.ceiling and tonumber(refused[2]) == start_of(account)) and 1 or 0
end

local function note_refusal(account)
  if has_refused(account) == 0 and redis.call('EXISTS', account.totals) == 1 then
    redis.call('HSET', account.totals, 'refused', account.ceiling, 'refused:start', start_of(account))
    redis.call('PUBLISH', NEWS, accounts[1].name)
  end
end

-- Nil if the request fits. It fills `stored` with each account's totals.
local function objection(stored)
  if redis.call('EXISTS', OPEN) == 0 then return {'closed', 0, 0} end
  local contended = nil
  for i, account in ipairs(accounts) do
    stored[i] = read_totals(account)
    local total, amount = charged(account, stored[i]), tonumber(request.bound[account.unit])
    local ceiling = tonumber(account.ceiling)
    if ceiling and total + amount > ceiling then
      local settled = total - held(account)
      if settled + amount > ceiling then
        -- Unless it is the request that is too large, and not the budget that is nearly spent.
        if (i == 1 or account.name:find('^namespace:')) and settled >= 0.8 * ceiling then note_refusal(account) end
        return {'spent', i, settled}
      end
      contended = {'contended', i, settled}
    end
  end
  return contended
end

local function try() return objection({}) end

-- Every period is kept, so that editing a budget's period forgets nothing. None ever rolls back.
local function charge(account, stored)
  local amount, update = tonumber(request.bound[account.unit]), {}
  for i, period in ipairs(starts) do
    local total, known = stored[2 * i - 1], stored[2 * i]
    if known ~= period[3] and (not known or tonumber(known) < tonumber(period[3])) then
      total = 0
      update[#update + 1] = period[2]
      update[#update + 1] = period[3]
    end
    update[#update + 1] = period[1]
    update[#update + 1] = decimal(total + amount)
  end
  redis.call('HSET', account.totals, unpack(update))
end

local function reserve()
  local stored = {}
  local refusal = objection(stored)
  if refusal then return refusal end
  -- There is a receipt already if the gateway gave up waiting, and its cancellation got here first.
  if not redis.call('SET', receipt_of(request.id), event, 'NX', 'EX', RECEIPT_SECONDS) then return {'closed', 0, 0} end
  if event ~= '' then redis.call('ZADD', DEADLINES, request.deadline, call()) end
  for i, account in ipairs(accounts) do
    charge(account, stored[i])
    redis.call('ZREMRANGEBYSCORE', account.holds, '-inf', '(' .. request.now)
    redis.call('ZADD', account.holds, request.deadline, hold_of(account))
  end
end

local function extend()
  if redis.call('EXISTS', receipt_of(request.id)) == 0 then return end
  redis.call('ZADD', DEADLINES, 'XX', request.deadline, call())
  for _, account in ipairs(accounts) do redis.call('ZADD', account.holds, request.deadline, hold_of(account)) end
end

-- Only in the periods that the reservation was charged to.
local function correct(account)
  local correction = request.used[account.unit] - request.bound[account.unit]
  local stored, update = read_totals(account), {}
  for i, period in ipairs(starts) do
    if stored[2 * i] == period[3] then
      update[#update + 1] = period[1]
      update[#update + 1] = decimal(stored[2 * i - 1] + correction)
    end
  end
  if #update > 0 then redis.call('HSET', account.totals, unpack(update)) end
  redis.call('ZREM', account.holds, hold_of(account))
end

local function settle()
  local receipt = redis.call('GET', receipt_of(request.id))
  -- Also with no receipt, which Redis may have lost. The trail takes an event once, by its id.
  if event ~= '' and receipt ~= LOGGED then log(event) end
  if not receipt or receipt == CANCELLED then return end
  redis.call('DEL', receipt_of(request.id))
  redis.call('ZREM', DEADLINES, call())
  for _, account in ipairs(accounts) do correct(account) end
  for _, line in ipairs(request.lines) do
    local breakdown = prefix .. 'book:' .. line.breakdown
    for i, field in ipairs(line.fields) do redis.call('HINCRBY', breakdown, field, request.tally[i]) end
    if line.expiry then redis.call('EXPIREAT', breakdown, line.expiry) end
  end
  redis.call('PUBLISH', NEWS, accounts[1].name)
end

-- Of a reservation that may have been made, or may still be on its way here.
local function cancel()
  settle()
  redis.call('SET', receipt_of(request.id), CANCELLED, 'EX', CANCELLED_SECONDS)
end

-- Logs those of `request.calls` that are still overdue, and returns the ones that are overdue besides.
local function sweep()
  for _, each in ipairs(request.calls) do
    local deadline = redis.call('ZSCORE', DEADLINES, each)
    if deadline and tonumber(deadline) < tonumber(request.now) then
      local id, account_name = string.match(each, '^(%S+) (.+)$')
      redis.call('ZREM', DEADLINES, each)
      redis.call('PUBLISH', NEWS, account_name) -- its reservation has become spend
      local receipt = redis.call('GET', receipt_of(id))
      if receipt then
        log(receipt)
        redis.call('SET', receipt_of(id), LOGGED, 'KEEPTTL')
      end
    end
  end
  return redis.call('ZRANGEBYSCORE', DEADLINES, '-inf', '(' .. request.now, 'LIMIT', 0, 5000)
end

local operations = {
  read = read, has_refused = has_refused, try = try, reserve = reserve, extend = extend, settle = settle,
  cancel = cancel, sweep = sweep,
}
return operations[operation]()
