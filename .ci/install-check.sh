#!/usr/bin/env bash
# Installs Railstock from the checkout, from git and from its packages. Each must sell a ticket.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need grpcurl jq

need_optimised
try_dev "$railstock" dev

checkout=$PWD
revision=$(git rev-parse HEAD)
names=$(cargo metadata --no-deps --format-version 1 | jq --raw-output '.packages[].name')
# Installing them verifies the packages, so packaging need not.
CARGO_TARGET_DIR=$scratch/target cargo package --workspace --no-verify --allow-dirty
cd "$scratch"

# With the checkout's profile, cargo would take the checkout's crates for these, and compile nothing.
profile=()
for name in $names; do
  profile+=(--config "profile.dev.package.$name.debug-assertions=false")
done
cargo_aside "$scratch/target" install --debug --locked --root from-git "${profile[@]}" \
  --git "file://$checkout" --rev "$revision" railstock
try_dev from-git/bin/railstock dev

# No registry has the packages, so each is patched in from where it was unpacked.
patches=()
for name in $names; do
  mkdir "$name"
  tar --extract --file "target/package/$name"-[0-9]*.crate --directory "$name" --strip-components 1
  for licence in LICENSE-MIT LICENSE-APACHE; do
    cmp -s "$name/$licence" "$checkout/$licence" || fail "the package $name lacks $licence"
  done
  [[ $name == railstock ]] || patches+=(--config "patch.crates-io.$name.path='$PWD/$name'")
done
# A plain `cargo install` takes the newest dependencies. Those that have not changed are reused.
rm railstock/Cargo.lock
cargo generate-lockfile --manifest-path railstock/Cargo.toml "${patches[@]}"
cargo_aside "$scratch/target" install --debug --locked --root from-packages --path railstock \
  "${patches[@]}"
try_dev from-packages/bin/railstock dev
