#!/usr/bin/env bash
# Upgrades clusters of the last release under load, and goes back: tests/system/upgrades.rs.
set -euo pipefail
cd "$(dirname "$0")/.."

RELEASED_BINARY=${RELEASED_BINARY:-$(bash .ci/release.sh)}
export RELEASED_BINARY
# One cluster of the unoptimised release is all that two cores can keep up with.
cargo test --locked --workspace --test system upgrades:: -- --ignored --test-threads 1
