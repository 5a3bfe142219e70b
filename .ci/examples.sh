#!/usr/bin/env bash
# Runs the Rust and the Python client of docs/trading.md. Each checks what it is told.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need_python examples/python/requirements.txt

built=${CARGO_TARGET_DIR:-target}/debug
cargo build --workspace --bins --examples
python -m grpc_tools.protoc -I proto --python_out="$scratch" --grpc_python_out="$scratch" \
  proto/railstock/v1/*.proto
cp examples/python/trading.py "$scratch"

start_dev "$built/railstock"
timeout 300 "$built/examples/trading" "$RAILSTOCK_ADDR" || fail "the Rust client"
timeout 300 python "$scratch/trading.py" "$RAILSTOCK_ADDR" || fail "the Python client"
stop_dev
