#!/usr/bin/env bash
# Runs the Rust and the Python client of docs/trading.md, as they are today and as the last release
# had them, on today's crate and binary. Each checks what it is told.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need jq
need_python examples/python/requirements.txt
need_debug

# python_client SOURCE PROTOS: runs the client in that checkout, with stubs made from those files.
python_client() {
  local folder
  folder=$(mktemp -d -p "$scratch")
  python -m grpc_tools.protoc -I "$2" --python_out="$folder" --grpc_python_out="$folder" \
    "$2"/railstock/v1/*.proto
  cp "$1"/examples/python/*.py "$folder"
  client python "$folder/trading.py"
}

# client COMMAND...
client() {
  start_dev "$railstock" dev
  timeout 300 "$@" "$RAILSTOCK_ADDR" || fail "the client $*"
  stop_dev
}

client "$target/debug/examples/trading"
python_client . proto

released=$scratch/released
unpack_release "$released"
# Calling rustc links it to the libraries that are already built. A crate of its own would not.
libraries=$(cargo build --locked --workspace --bins --examples --message-format json |
  jq --raw-output '.target.name as $name
    | select($name | IN("railstock_proto", "tokio", "tonic", "tonic_types"))
    | "--extern=\($name)=\(.filenames[] | select(endswith(".rlib")))"')
rustc --edition 2024 -L "dependency=$target/debug/deps" @<(echo "$libraries") \
  -o "$released/trading" "$released/examples/trading.rs"
client "$released/trading"
python_client "$released" "$released/proto"
python_client "$released" proto
