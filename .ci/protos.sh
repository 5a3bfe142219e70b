#!/usr/bin/env bash
# Lints the .proto files, and checks that they break nothing that the last release relies on.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need buf jq

released=$scratch/released/proto
unpack_release "$scratch/released"

# keeps FOLDER RULES
keeps() {
  buf build "$released" --path "$released/$1" --output "$scratch/then.binpb"
  buf build proto --path "proto/$1" --output "$scratch/now.binpb"
  buf breaking "$scratch/now.binpb" --against "$scratch/then.binpb" --exclude-imports \
    --config "{\"version\": \"v2\", \"breaking\": {\"use\": [\"$2\"]}}"
  echo "ok: $1 keeps buf's $2 rules"
}

# public_api INPUT: its descriptors and comments, in a form that is the same from any compiler.
public_api() {
  buf build "$1" --as-file-descriptor-set --output -#format=json | jq --sort-keys '.file
    | map(select(.package == "railstock.v1") | .sourceCodeInfo.location |= sort) | sort_by(.name)'
}

buf lint proto
keeps railstock/v1 FILE
# Only nodes and routers use these, so names may change as long as the bytes do not. buf would not
# look inside a renamed type, so the release's types are given today's names first.
renamed=(Conclude:Decide Consult:Query Detour:ShardError Follower:Participant
  FollowerRefusal:ParticipantRefusal Followers:Participants Parcel:Upload Primary:Coordinator
  Tell:Notify Tenure:Ownership Tie:Participation Told:Acknowledge)
for names in "${renamed[@]}"; do
  sed --in-place "s/\b${names%:*}\b/${names#*:}/g" "$released"/railstock/internal/*/*.proto
done
# A nested message and its bytes are the same on the wire, which buf does not allow for.
sed --in-place --regexp-extended 's/\b(Request|Booking) (\w+ =)/bytes \2/' \
  "$released"/railstock/internal/*/run.proto
sed --in-place 's/\bBooking booking =/bytes booking =/' "$released"/railstock/internal/*/stored.proto
keeps railstock/internal WIRE

public_api "$released" >"$scratch/released.json"
public_api proto/released/v1.binpb | diff "$scratch/released.json" - ||
  fail "proto/released/v1.binpb is not the release's API"
echo "ok: proto/released/v1.binpb is the release's API"
