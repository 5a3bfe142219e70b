#!/usr/bin/env bash
# Checks the dependencies against deny.toml. Advisories are left out, as they need the internet.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need cargo-deny

cargo deny --locked "$@" check --config "$PWD/deny.toml" licenses sources bans
