#!/usr/bin/env bash
# Upgrades clusters of the last release under load, and goes back: tests/system/upgrades.rs.
set -euo pipefail
cd "$(dirname "$0")/.."

RELEASED_BINARY=${RELEASED_BINARY:-$(bash .ci/release.sh)}
export RELEASED_BINARY
cargo test --locked --workspace --test system upgrades:: -- --ignored
