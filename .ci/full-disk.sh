#!/usr/bin/env bash
# Fills a real file system to its last byte under a running node. It needs root, to mount one.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh

need_optimised
disk=$scratch/disk
mkdir "$disk"
mount -t tmpfs -o size=128m railstock "$disk"
trap 'umount --lazy "$disk"; clean_up' EXIT

start_dev "$railstock" dev --data "$disk/data" --shards 1
read -ra book <<<"$(suggestion book)"
first=$("${book[@]}" --confirm --request-id first --json)

head -c 128M /dev/zero >"$disk/filler" 2>/dev/null && fail "the disk did not fill"
refusal=$("${book[@]}" --request-id second --json) && fail "a full disk took a booking"
[[ $refusal == *DISK_FULL* ]] || fail "the refusal was $refusal"
read -ra search <<<"$(suggestion search)"
"${search[@]}" >/dev/null || fail "a full disk answered no search"

rm "$disk/filler"
"${book[@]}" --request-id second >/dev/null || fail "sales did not go on"
stop_dev
start_dev "$railstock" dev --data "$disk/data"
read -ra book <<<"$(suggestion book)"
[[ $("${book[@]}" --confirm --request-id first --json) == "$first" ]] || fail "a booking was lost"
stop_dev
echo "A full disk refused writes, answered reads, and recovered."
