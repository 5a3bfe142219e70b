#!/usr/bin/env bash
# Backs up to a real S3 server on loopback, once and on a schedule, and restores from it.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need curl jq weed:seaweedfs
need_optimised

# SeaweedFS cannot be given port 0.
read -ra ports < <(python3 -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
print(*(it.getsockname()[1] for it in sockets))')

# With keys and an endpoint of its own, the client asks neither Amazon nor a metadata service.
unset "${!AWS_@}"
export AWS_ACCESS_KEY_ID=railstock AWS_SECRET_ACCESS_KEY=$RANDOM$RANDOM$RANDOM AWS_ALLOW_HTTP=true
export AWS_ENDPOINT_URL=http://127.0.0.1:${ports[0]} NO_PROXY=127.0.0.1 no_proxy=127.0.0.1

jq --null-input '{identities: [{name: "railstock", actions: ["Admin", "Read", "List", "Write"],
  credentials: [{accessKey: env.AWS_ACCESS_KEY_ID, secretKey: env.AWS_SECRET_ACCESS_KEY}]}]}' \
  >"$scratch/s3.json"
mkdir "$scratch/weed"
background weed weed -logtostderr server -dir "$scratch/weed" -ip 127.0.0.1 -master.telemetry=false \
  -s3 -s3.config "$scratch/s3.json" -s3.port "${ports[0]}" -s3.port.grpc "${ports[1]}" \
  -s3.port.iceberg 0 -s3.localSocket "$scratch/s3.sock" -filer.localSocket "$scratch/filer.sock" \
  -master.port "${ports[2]}" -master.port.grpc "${ports[3]}" -master.volumeSizeLimitMB 256 \
  -volume.port "${ports[4]}" -volume.port.grpc "${ports[5]}" -volume.max 30 \
  -volume.preStopSeconds 0 -filer.port "${ports[6]}" -filer.port.grpc "${ports[7]}"
weed=$!

tear_down() {
  kill -KILL "$weed"
  wait "$weed" 2>/dev/null
  (($1 == 0)) || tail -n 20 "$scratch"/{weed,schedule}.log >&2
}

# s3 PATH [CURL_FLAG...]
s3() {
  curl --silent --show-error --fail --max-time 20 --aws-sigv4 aws:amz:us-east-1:s3 \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL/$1" "${@:2}"
}

# keys FILTER: the keys in the bucket must satisfy the filter.
keys() {
  s3 'backups?list-type=2' | grep -oP '<Key>\K[^<]+' | jq --raw-input . | jq --slurp . | expect keys "$1"
}

# metric NAME
metric() {
  curl --silent --fail "$(grep -oP 'metrics at \K\S+' "$scratch/schedule.log")/metrics" |
    grep -oP "^railstock_backup_$1 \K.+"
}

# above NAME VALUE
above() {
  (($(metric "$1") > $2))
}

await 90 "the store makes a bucket" s3 backups --request PUT
await 90 "it takes an object" s3 backups/hourly/notes.txt --request PUT --data mine
start_dev "$railstock" dev
read -ra book <<<"$(suggestion book)"
booking=$("${book[@]}" --confirm --json | jq --raw-output .booking.id)

"$railstock" backup s3://backups/one --json | tee "$scratch/one.json" |
  expect "a backup goes to a key" '.summary.bookings == "1"'
"$railstock" verify s3://backups/one --json | expect "it is sound" ". == $(<"$scratch/one.json")"
refused "it is never replaced" "never overwrites" "$railstock" backup s3://backups/one
refused "a missing one is named" "s3://backups/two is no backup" "$railstock" verify s3://backups/two
refused "so is a wrong key" "403|SignatureDoesNotMatch" \
  env AWS_SECRET_ACCESS_KEY=wrong "$railstock" backup s3://backups/two
refused "a backup with no router fails" "HOST:PORT" \
  "$railstock" backup s3://backups/two --addr nowhere
s3 backups/one --output "$scratch/one"
s3 backups/cut --request PUT --data-binary @<(head -c -1 "$scratch/one")
refused "a truncated one is refused" "truncated" "$railstock" restore s3://backups/cut
uploads=$(s3 'backups?uploads=')
[[ $uploads != *'<UploadId>'* ]] || fail "a failed backup left its upload behind"
SSL_CERT_FILE=/dev/null SSL_CERT_DIR=$scratch/none "$railstock" verify s3://backups/one

# Enough for several parts.
until (($("$railstock" backup s3://backups/large/ --json | jq --raw-output .summary.sizeBytes) > 17 << 20)); do
  ((SECONDS < 900)) || fail "the backup did not outgrow a part"
  "$railstock" bench book --count 40000 --duration 2m --batch 250 --callers 2 --seed "$SECONDS" \
    --passenger-ids 1000000 --no-audit >/dev/null
done
"$railstock" verify s3://backups/large --json |
  expect "a backup of several parts is sound" '.summary.sizeBytes | tonumber > 17 * 1048576'

background schedule "$railstock" backup s3://backups/hourly --every 2s --keep 2 --http 127.0.0.1:0
schedule=$!
await 120 "the schedule has deleted a backup" grep "deleted an old backup" "$scratch/schedule.log"
above last_success_timestamp_seconds $(($(date +%s) - 120)) || fail "the metric is behind"
[[ $(metric failures_total) == 0 ]] || fail "a step failed"
kill -TERM "$schedule"
wait "$schedule" || fail "the schedule did not stop cleanly"
# It may have stopped between taking one and deleting another.
keys 'map(select(startswith("hourly/"))) | .[0] == "hourly/notes.txt" and (length | IN(3, 4))'
stop_dev

background node "$railstock" node --listen 127.0.0.1:0 --shard a --data "$scratch/node"
RAILSTOCK_JOIN=$(listening node)
export RAILSTOCK_JOIN
background router "$railstock" router --listen 127.0.0.1:0
RAILSTOCK_ADDR=$(listening router)
export RAILSTOCK_ADDR
"$railstock" cluster init
"$railstock" restore s3://backups/hourly
"$railstock" booking "$booking" --json |
  expect "the newest of a prefix is restored" '.booking.state == "BOOKING_STATE_CONFIRMED"'
echo "Object storage passed in $SECONDS s."
