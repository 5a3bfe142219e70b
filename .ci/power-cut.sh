#!/usr/bin/env bash
# Shuts a real file system down under a node that sells in bursts, and looks for every booking that
# the node acknowledged. It needs root, to mount one. `power-cut.sh CHECK...` runs only those checks.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need jq
for tool in strace:strace mkfs.ext4:e2fsprogs; do
  command -v "${tool%:*}" >/dev/null || apt_get install "${tool#*:}"
done
need_optimised

disk=$scratch/disk
mkdir "$disk"
"$railstock" bench generate "$scratch/railway" --trains 50 --days 30 --stops 8 --seats 4000 >/dev/null

tear_down() {
  (($1 == 0)) || tail -n 8 "$scratch"/{node,router,bench}.log >&2
  umount --lazy --quiet "$disk"
}

# The journal is written only when a sync asks for it, and never on a timer.
mount_disk() {
  mount -o loop,commit=600 "$scratch/image" "$disk"
}

# start_node: runs it under strace, which records its syncs and tampers with them as `faults` says.
start_node() {
  : >"$scratch/node.log"
  background node strace --daemonize --follow-forks --seccomp-bpf --output "$scratch/syncs" \
    --trace fsync,fdatasync,sync_file_range "${faults[@]}" \
    "$railstock" node --shard a --data "$disk/data" --listen "$node_address" --checkpoint-bytes 1000000
  node=$!
  node_address=$(listening node)
}

# open_shop: starts a cluster of one node on a new disk, and a load that sells in bursts of 1,000.
open_shop() {
  truncate --size 1G "$scratch/image"
  mkfs.ext4 -q -F "$scratch/image"
  mount_disk
  # No client takes a port of this address, so the node gets the same one back after a cut.
  node_address=127.0.0.2:0 faults=()
  start_node
  "$railstock" cluster init --join "$node_address" >/dev/null
  : >"$scratch/router.log"
  background router "$railstock" router --listen 127.0.0.1:0 --join "$node_address"
  router=$!
  RAILSTOCK_ADDR=$(listening router)
  export RAILSTOCK_ADDR
  await 60 "the router serves" "$railstock" health >/dev/null
  "$railstock" import "$scratch/railway/gtfs" --fleet "$scratch/railway/fleet.toml" >/dev/null
  background bench "$railstock" bench book --rate 4000 --batch 1000 --in-flight 4 --duration 10m --json
  bench=$!
}

# close_shop: ends the load, whose audit reads every run back, and leaves the verdict in audit.json.
close_shop() {
  kill -INT "$bench"
  wait "$bench" || true
  report bench |
    jq --compact-output '.audit | .problems |= .[:2]' | tee "$scratch/audit.json"
  kill -TERM "$router" "$node"
  wait "$router" "$node"
  unmount_disk
}

unmount_disk() {
  await 30 "the disk is free" umount "$disk" >/dev/null
}

# has_bookings COUNT: the node must hold that many or more. Their number is left in `bookings`.
has_bookings() {
  bookings=$("$railstock" cluster status --json | jq '.shards[0].bookings | tonumber') &&
    ((bookings >= $1))
}

# sell: returns at a random moment, once the node has sold some more bursts.
sell() {
  await 60 "the node has bookings" has_bookings 1 >/dev/null
  await 60 "it sells" has_bookings $((bookings + 6000)) >/dev/null
  sleep "0.$RANDOM"
}

# cut_power: drops all that is not on the disk, the journal's tail too, and starts the node again.
cut_power() {
  python3 - "$disk" <<'PYTHON'
import fcntl, os, struct, sys
EXT4_IOC_SHUTDOWN, NOLOGFLUSH = 0x8004587D, 2
fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), EXT4_IOC_SHUTDOWN, struct.pack("I", NOLOGFLUSH))
PYTHON
  # It may have stopped by itself, at its first failed write.
  { kill -KILL "$node" && wait "$node"; } 2>/dev/null || true
  unmount_disk
  mount_disk
  start_node
  await 60 "the node has replayed its log, and is sound" "$railstock" cluster check >/dev/null
}

# sled takes a write for stable after sync_file_range, which does not make it so.
check_syncs() {
  open_shop
  sell
  close_shop
  grep -q 'fdatasync(' "$scratch/syncs" || fail "strace saw no sync at all"
  ! grep -m 3 'sync_file_range(' "$scratch/syncs" || fail "sled's syncs are not durable"
  echo "ok: the node made $(grep -c 'fdatasync(' "$scratch/syncs") fdatasync calls, and no sync_file_range"
}

# Left to itself, sled's flusher would sync a hundred times a second.
check_idle() {
  local before made
  open_shop
  sell
  kill -INT "$bench"
  wait "$bench" || true
  before=$(grep -c 'sync(' "$scratch/syncs")
  sleep 10
  made=$(($(grep -c 'sync(' "$scratch/syncs") - before))
  kill -TERM "$router" "$node"
  wait "$router" "$node"
  unmount_disk
  # A checkpoint may still have been under way.
  ((made < 100)) || fail "an idle node made $made syncs in 10 seconds"
  echo "ok: an idle node made $made syncs in 10 seconds"
}

check_cuts() {
  open_shop
  # A slow disk makes it likely that a cut falls between a write and its sync.
  faults=(--inject 'fsync,fdatasync:delay_enter=50ms')
  for _ in $(seq "${CUTS:-8}"); do
    sell
    cut_power
  done
  sell
  close_shop
  expect "every acknowledged booking survived" '.passed and .bookings > 0' <"$scratch/audit.json"
}

# This shows that the cut is real: with syncs that do nothing, the audit must miss bookings.
check_control() {
  open_shop
  faults=(--inject 'fsync,fdatasync,sync_file_range:retval=0')
  sell
  cut_power
  sell
  faults=()
  cut_power
  close_shop
  expect "a node whose syncs do nothing is caught" \
    '.problems | any(contains("were acknowledged"))' <"$scratch/audit.json"
}

(($# > 0)) || set -- syncs idle cuts control
for check; do
  "check_$check"
done
