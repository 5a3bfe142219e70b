#!lua name=stock
-- Seat stock in Redis: a bitmap for each leg of each run, with a bit set for each seat taken, and a
-- hash of each run's bookings by request id. peers.py fills in the three sizes.
local RUNS, STOPS, SEATS = $runs, $stops, $seats

-- Lua is slow to turn numbers into text, so every name and ride is made once.
local runs, rides, seat_names

local function prepare()
  runs, rides, seat_names = {}, {}, {}
  for run = 1, RUNS do
    runs[run] = { bookings = 'bookings:' .. run }
    for leg = 1, STOPS - 1 do
      runs[run][leg] = 'leg:' .. run .. ':' .. leg
    end
  end
  for first = 1, STOPS - 1 do
    for last = first, STOPS - 1 do
      rides[#rides + 1] = { first = first, last = last, name = ' ' .. first .. ' ' .. last }
    end
  end
  for seat = 0, SEATS - 1 do
    seat_names[seat] = tostring(seat)
  end
end

-- redis-benchmark can only supply a random number, which stands for a run and a ride.
local function draw(number)
  if not runs then prepare() end
  number = tonumber(number)
  return runs[number % RUNS + 1], rides[math.floor(number / RUNS) % #rides + 1]
end

-- The key of a bitmap of the seats taken on any leg of the ride. The scratch key stays out of the
-- log, so that a lookup writes nothing and waits for no sync.
local function taken(run, ride)
  if ride.first == ride.last then return run[ride.first] end
  redis.set_repl(redis.REPL_NONE)
  redis.call('BITOP', 'OR', 'scratch', unpack(run, ride.first, ride.last))
  redis.set_repl(redis.REPL_ALL)
  return 'scratch'
end

redis.register_function('book', function(_, args)
  local request_id, run, ride = args[1], draw(args[2])
  local earlier = redis.call('HGET', run.bookings, request_id)
  if earlier then return earlier end
  local seat = seat_names[redis.call('BITPOS', taken(run, ride), '0')]
  if not seat then return 'SOLD_OUT' end
  for leg = ride.first, ride.last do
    redis.call('SETBIT', run[leg], seat, '1')
  end
  local booking = seat .. ride.name
  redis.call('HSET', run.bookings, request_id, booking)
  return booking
end)

redis.register_function('lookup', function(_, args)
  return SEATS - redis.call('BITCOUNT', taken(draw(args[1])))
end)

-- Empties the stock, with every bitmap at its full size.
redis.register_function('reset', function()
  prepare()
  for _, run in ipairs(runs) do
    redis.call('DEL', run.bookings, unpack(run))
    for _, leg in ipairs(run) do
      redis.call('SETBIT', leg, SEATS - 1, 0)
    end
  end
end)

-- The bookings, the legs that they cover, and the bits that are set. The last two must be equal.
redis.register_function('audit', function()
  local bookings, legs, bits = 0, 0, 0
  for _, run in ipairs(runs) do
    for _, booking in ipairs(redis.call('HVALS', run.bookings)) do
      local first, last = string.match(booking, ' (%d+) (%d+)')
      bookings, legs = bookings + 1, legs + last - first + 1
    end
    for _, leg in ipairs(run) do
      bits = bits + redis.call('BITCOUNT', leg)
    end
  end
  return { bookings, legs, bits }
end)
