#!/usr/bin/env bash
# Runs deploy/compose.yaml on the image that image.sh builds, and sells through faults and resizing.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need_docker
need curl jq
need_optimised

# A `docker-compose` on the PATH may be version 1, which cannot read the file.
compose=(docker compose)
docker compose version >/dev/null 2>&1 || compose=("$(conda_package docker-compose)/docker-compose")
project=railstock-ci-$$-$RANDOM
export RAILSTOCK_IMAGE=$project ROUTER1_PORT=0 ROUTER2_PORT=0 CONSOLE1_PORT=0 CONSOLE2_PORT=0

compose() {
  timeout 180 "${compose[@]}" --progress quiet --file deploy/compose.yaml --project-name "$project" "$@"
}

tear_down() {
  (($1 == 0)) || compose --profile '*' logs --tail 15 >&2
  compose --profile '*' down --volumes --timeout 0
  docker image rm "$RAILSTOCK_IMAGE" >/dev/null
}

# client ARGUMENT...: calls the second router from outside, as an operator.
client() {
  timeout 120 "$railstock" "$@" --json --addr "$router" --tls-ca "$scratch/ca.crt" \
    --token-file "$scratch/operate.token"
}

# status FILTER
status() {
  client cluster status | expect status "$1"
}

# goes_on_without NODE
goes_on_without() {
  await 30 "another node leads" status ".shards[0].nodes
    | any(.role == \"ROLE_LEADER\") and any(.address == \"$1:7000\" and .role == \"ROLE_DOWN\")"
  await 30 "it sells without $1" \
    client book X1 Amberley Juniper "$day" --confirm --request-id "without-$1-$SECONDS"
}

healthy='.health == "HEALTH_HEALTHY"'
day=$(date -d '+3 days' +%F)

bash .ci/image.sh "$RAILSTOCK_IMAGE"
compose up --no-build --wait
for file in ca.crt operate.token; do
  compose cp "router1:/secrets/client/$file" "$scratch/"
done
router=$(compose port router2 12306)
compose ps --format json | jq --slurp flatten |
  expect "five servers are healthy, and published on loopback alone" 'length == 5
    and all(.Health == "healthy")
    and ([.[].Publishers[]? | select(.PublishedPort > 0).URL] == [range(4) | "127.0.0.1"])'
compose run --rm -T cli book X1 Amberley Juniper "$day" --confirm --json </dev/null |
  tee "$scratch/first.json" | expect "one up sells a ticket" '.booking.tickets | length == 1'
curl --silent --show-error --fail --cacert "$scratch/ca.crt" --output /dev/null \
  "https://$(compose port router1 8443)/readyz"

search=("$railstock" search Amberley Juniper --addr "$router" --tls-ca "$scratch/ca.crt")
refused "a call with no token is refused" UNAUTHENTICATED "${search[@]}"
compose cp a1:/secrets "$scratch/of-a-node"
mapfile -t tokens < <(find "$scratch/of-a-node" -name operate.token)
[[ ${#tokens[@]} == 1 ]] || fail "a node can read ${tokens[*]}"
refused "and so is the token that a node can read" UNAUTHENTICATED \
  "${search[@]}" --token-file "${tokens[0]}"

cli() { compose run --rm -T cli "$@" </dev/null; }
cli backup x.backup --json | expect "cli writes a backup" '.summary.bookings == "1"'
compose --profile backups up --no-build --detach backups
await 60 "the schedule's backup is in cli's folder" cli verify .
compose rm --stop --force backups
cli verify x.backup

# Not through `client`, so that the signal below reaches it.
background bench "$railstock" bench book --rate 200 --duration 10m --count 120000 --runs 300 --json \
  --addr "$router" --tls-ca "$scratch/ca.crt" --token-file "$scratch/operate.token"
bench=$!
await 30 "the load has begun" status '.shards[0].bookings | tonumber > 200'

node=$(leader client cluster status)
compose kill "$node"
goes_on_without "$node"
docker start "$project-$node-1" >/dev/null
await 30 "the killed leader is back" status "$healthy"

node=$(leader client cluster status)
docker network disconnect "${project}_default" "$project-$node-1"
goes_on_without "$node"
docker network connect --alias "$node" "${project}_default" "$project-$node-1"
await 30 "the leader that was cut off is back" status "$healthy"

compose --profile shard-b up --no-build --wait
await 60 "shard b has its share" status \
  "$healthy and (.shards[1] | .slots > 1500 and (.bookings | tonumber > 0))"
client cluster drain b | expect "it is drained" '.state == "SHARD_STATE_DRAINED"'
compose rm --stop --force b1 b2 b3

kill -INT "$bench"
wait "$bench" || fail "the load or its audit failed: $(cat "$scratch/bench.log")"
report bench | tee "$scratch/bench.json" |
  expect "the load ran throughout, and passed its audit" \
    '.ended_by == "interrupt" and .calls.book.succeeded > 1000 and .audit.passed'
jq --compact-output '{seconds, sold: .calls.book.succeeded, audit}' "$scratch/bench.json"

# The drill of docs/rescue.md. The leader is among the lost, so the survivor may be behind.
operator=(--json --addr "$router" --tls-ca "$scratch/ca.crt" --token-file "$scratch/operate.token")
# shellcheck disable=SC2016
background feed sh -c 'exec "$@" >"$0"' "$scratch/feed.jsonl" "$railstock" watch "${operator[@]}"
await 30 "the feed is read" test -s "$scratch/feed.jsonl"
background drill "$railstock" bench book --rate 200 --duration 10m --count 120000 --runs 300 "${operator[@]}"
bench=$!
await 30 "the feed has sales" awk '{ sold += gsub(/"requestId"/, "") } END { exit sold < 600 }' \
  "$scratch/feed.jsonl"
until [[ $(leader client cluster status) != a1 ]]; do
  compose restart a1
  await 60 "a1 is back" status "$healthy"
done
compose kill a2 a3
lost_at=$EPOCHREALTIME
compose rm --force a2 a3
docker volume rm "${project}_a2" "${project}_a3"

# page COMMAND...: runs a line of the page on this script's project.
page() {
  if [[ $1 == compose ]]; then compose "${@:2}"; else command docker "${@/#railstock_/${project}_}"; fi
}
since_the_loss() { awk "BEGIN { printf \"%.1f s\", $EPOCHREALTIME - $lost_at }"; }
mapfile -t lines < <(sed -n '/^### In Compose/,/^## /s/^docker /page /p' docs/rescue.md)
((${#lines[@]} > 5)) || fail "docs/rescue.md has no drill"
for line in "${lines[@]}"; do
  eval "${line/feed.jsonl/$scratch/feed.jsonl}"
  [[ $line == *"cluster resume"* ]] || continue
  client book X1 Amberley Juniper "$day" --confirm | expect "it sells again" '.booking'
  echo "From the loss to the first sale: $(since_the_loss)"
done </dev/null
await 60 "the shard has three voters again" status "$healthy and .shards[0].voters == 3"
echo "From the loss to a healthy shard: $(since_the_loss)"
kill -INT "$bench"
# A sale may have been acknowledged that neither the survivor nor the feed had yet.
wait "$bench" || true
report drill | tee "$scratch/drill.json" |
  expect "the audit finds nothing but lost sales" \
    '.audit | .bookings > 500 and (.problems | all(test("were acknowledged, and it holds")))'
jq --raw-output '"Lost: \(.calls.book.succeeded - .audit.bookings) of \(.calls.book.succeeded) sales"' \
  "$scratch/drill.json"
jq --compact-output '.bookings[]?' "$scratch/feed.jsonl" | tail -n 10 >"$scratch/last"
[[ -s $scratch/last ]] || fail "the feed has no booking"
while read -r booking; do
  client booking "$(jq --raw-output .id <<<"$booking")" |
    expect "one of the feed's last bookings is kept" ".booking.tickets == $booking.tickets"
done <"$scratch/last"

compose down
compose up --no-build --wait
router=$(compose port router2 12306)
client booking "$(jq --raw-output .booking.id "$scratch/first.json")" |
  expect "down and up keep the first ticket, and the secrets" \
    ".booking == $(jq .booking "$scratch/first.json")"
client cluster check | expect "the cluster is sound" '.problems == null and .shards[0].slots == 4096'
echo "Compose passed in $SECONDS s."
