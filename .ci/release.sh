#!/usr/bin/env bash
# Builds the last release with this checkout's dev profile, and prints the path of its binary.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh

built=$target/released
rm -rf "$built/source"
unpack_release "$built/source"

# Its code and locked dependencies stay as they are. The version keeps its crates apart from ours.
manifest=$built/source/Cargo.toml
sed --in-place -e '/^\[profile/,$d' -e "s/^version = \"[^\"]*/&+$release_commit/" "$manifest"
sed -n '/^\[profile/,$p' Cargo.toml >>"$manifest"

# An example turns on the dependencies' features as tests do, so more of them can be reused.
cargo_aside "$built" build --manifest-path "$manifest" --workspace --bins --examples
echo "$built/debug/railstock"
