#!/usr/bin/env bash
# Builds as the README's two commands do. The second must reuse every dependency of the first, which
# it cannot if a test's dependency turns on another feature of one.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need jq

# dependencies ARGUMENT...: prints each third-party library that cargo builds, or finds built.
dependencies() {
  cargo "$@" --locked --message-format json-render-diagnostics | jq --raw-output '
    select(.reason == "compiler-artifact" and (.package_id | startswith("path+") | not))
    | "\(.filenames[0]) with features \(.features)"' | sort
}

dependencies build >"$scratch/binary"
dependencies test --workspace --no-run >"$scratch/tests"
[[ -s $scratch/binary ]] || fail "cargo listed no dependency"
twice=$(comm -23 "$scratch/binary" "$scratch/tests")
[[ -z $twice ]] || fail "the tests build these again. Turn their features on in Cargo.toml:
$twice"
echo "ok: the tests reuse all $(wc -l <"$scratch/binary") of the binary's dependencies"
