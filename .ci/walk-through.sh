#!/usr/bin/env bash
# Follows the README to a first sale. Then sells tickets on China's high-speed timetable of 2016,
# with the optimised binary and grpcurl.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need grpcurl jq

data=../shared/data/china-hsr-2016

# call METHOD REQUEST: prints the response, with its zeroes, or the status of a refusal.
call() {
  grpcurl -plaintext -emit-defaults -format-error -max-time 30 -d "$2" \
    "$RAILSTOCK_ADDR" "railstock.v1.InventoryService/$1" 2>&1 || true
}

# ride TRAIN DATE ORIGIN DESTINATION
ride() {
  printf '{"train": "%s", "date": "%s", "origin": "%s", "destination": "%s"}' "$@"
}

# book REQUEST_ID CLASS RIDE
book() {
  call Book "{\"request_id\": \"$1\", \"seat_class\": \"$2\", \"ride\": $3}"
}

# left CLASS RIDE
left() {
  call GetAvailability "{\"ride\": $2}" |
    jq --arg class "$1" '.availability.classes[] | select(.seatClass == $class).available'
}

# feed CURSOR: prints the responses of three seconds as one array.
feed() {
  { grpcurl -plaintext -max-time 3 -d "{\"cursor\": $1}" "$RAILSTOCK_ADDR" \
    railstock.v1.InventoryService/WatchBookings 2>/dev/null || true; } | jq --slurp
}

read -ra first_command < <(sed -n '/^cargo run /{s/ *#.*//p;q}' README.md) ||
  fail "the README has no command that begins with cargo run"
# The build must not count against the time that `dev` has to start.
"${first_command[@]}" --help >/dev/null
try_dev "${first_command[@]}"

need_optimised
start_dev "$railstock" dev --now 2016-03-01T00:00:00+08:00

TIMEFORMAT='The import took %R s.'
time "$railstock" import "$data" --fleet "$data.fleet.toml" --json >"$scratch/import.json"
expect "the whole timetable is imported" '.timetable
  | .stations == 672 and .firstDate == "2016-01-30" and .lastDate == "2016-03-29"' \
  <"$scratch/import.json"

call Search '{"origin": "北京市", "destination": "上海市", "date": "2016-03-02"}' |
  expect "北京市 to 上海市 has day and night trains, in order and on sale" '.offers
    | length > 30 and any(.train == "G101") and any(.train == "D313")
      and (map(.origin.time) | . == sort)
      and all(.availability.saleState == "SALE_STATE_OPEN")'

g101=$(ride G101 2016-03-02 北京南 上海虹桥)
left second "$g101" | expect "G101 starts empty" '. == 1023'
book g101 second "$g101" | tee "$scratch/held.json" |
  expect "G101 is held from 07:00 to 12:37" '.booking
    | .state == "BOOKING_STATE_HELD" and .origin.localTime == "2016-03-02T07:00:00+08:00"
      and .destination.localTime == "2016-03-02T12:37:00+08:00"'
id=$(jq .booking.id "$scratch/held.json")
book g101 second "$g101" | expect "a retry is the same booking" ".booking.id == $id"
book g101 first "$g101" |
  expect "a reused id is refused" 'any(.details[]; .reason == "REQUEST_ID_REUSED")'
call Confirm "{\"booking_id\": $id}" |
  expect "it is confirmed" '.booking.state == "BOOKING_STATE_CONFIRMED"'
left second "$(ride G101 2016-03-02 济南西 南京南)" | expect "it takes one seat on the way" '. == 1022'
call Cancel "{\"booking_id\": $id, \"all\": true}" |
  expect "it is refunded" '.booking.state == "BOOKING_STATE_CANCELLED"'
left second "$g101" | expect "the seat is on sale again" '. == 1023'

book d313 sleeper "$(ride D313 2016-03-03 南京 上海)" |
  expect "D313 from 南京 after midnight is the run of the day before" '.booking
    | .run.serviceDate == "2016-03-02" and .origin.localTime == "2016-03-03T04:54:00+08:00"
      and (.tickets[0].seatings[0].place.seat | test("-(lower|upper)$"))'
left sleeper "$(ride D313 2016-03-02 北京南 上海)" | expect "that berth is gone from 北京南" '. == 239'
left sleeper "$(ride D313 2016-03-02 北京南 南京)" | expect "but is free as far as 南京" '. == 240'

book ring second "$(ride D7101 2016-03-02 三亚 三亚)" |
  expect "D7101 goes round its ring" '.booking
    | .train == "D7101/D7104" and .origin.stopIndex == 0 and .destination.stopIndex == 15'
book last-leg second "$(ride D7104 2016-03-02 陵水 三亚)" |
  expect "its other number sells the last leg" '.booking
    | .origin.stopIndex == 14 and .destination.stopIndex == 15'
left second "$(ride D7101 2016-03-02 三亚 陵水)" | expect "one seat is taken before 陵水" '. == 537'
left second "$(ride D7101 2016-03-02 陵水 三亚)" | expect "and two after it" '. == 536'

feed '""' | tee "$scratch/opened.json" |
  expect "the feed starts from now" 'length == 1 and (.[0] | has("cursor") and .bookings == null)'
call SearchTransfers '{"origin": "哈尔滨西", "destination": "广州南", "date": "2016-03-02"}' |
  tee "$scratch/transfers.json" |
  expect "哈尔滨西 to 广州南 has connections, shortest first" '.itineraries
    | map(.offers | map(.origin.time, .destination.time | fromdate))
    | length == 20 and all(length == 4 and .[2] - .[1] >= 15 * 60)
      and (map(.[3] - .[0]) | . == sort)'
trip=$(jq '{request_id: "trip", parts: [.itineraries[0].offers[]
  | {ride, seat_class: "second", count: 2}]}' "$scratch/transfers.json")
call BookJourney "$trip" | tee "$scratch/journey.json" |
  expect "the first is held as a journey" '.journey
    | .state == "BOOKING_STATE_HELD" and (.bookings | map(.tickets | length) == [2, 2])
      and .bookings[0].origin.stationName == "哈尔滨西"
      and .bookings[1].destination.stationName == "广州南"'
journey=$(jq .journey.id "$scratch/journey.json")
call BookJourney "$trip" | expect "a retry is the same journey" ".journey.id == $journey"

# The state of each booking in the responses, at its highest version.
states='[.[].bookings[]?] | group_by(.id) | map(max_by(.version | tonumber) | [.journeyId, .state])'
feed "$(jq 'last.cursor' "$scratch/opened.json")" | tee "$scratch/resumed.json" |
  expect "the resumed feed has both holds, and nothing older" \
    "$states == [range(2) | [$journey, \"BOOKING_STATE_HELD\"]]"
call ConfirmJourney "{\"journey_id\": $journey}" |
  expect "both trains are confirmed" '.journey | all(., .bookings[]; .state == "BOOKING_STATE_CONFIRMED")'
feed "$(jq 'last.cursor' "$scratch/resumed.json")" |
  expect "resumed again, it has both sales" \
    "$states == [range(2) | [$journey, \"BOOKING_STATE_CONFIRMED\"]]"

diff <(grpcurl -plaintext -d "{\"booking_id\": $id, \"all\": true}" "$RAILSTOCK_ADDR" \
  railstock.v1.InventoryService/Cancel) <("$railstock" cancel "${id//\"/}" --json) ||
  fail "--json is not what grpcurl prints"

stop_dev
