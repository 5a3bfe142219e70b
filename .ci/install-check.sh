#!/usr/bin/env bash
# Installs Railstock away from the checkout, from git and from its packages. Each must sell a ticket.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need grpcurl jq

checkout=$PWD
revision=$(git rev-parse HEAD)
# Both installs share it. In the checkout's own, cargo would take what the checkout built for the
# git copy's, and compile nothing.
export CARGO_TARGET_DIR=$scratch/target

# sell ROOT: pastes the lines that the installed `dev` prints.
sell() {
  start_dev "$1/bin/railstock"
  bash -c "$(suggestion search) --json" | expect "$1 finds trains" '.offers | length > 0'
  bash -c "$(suggestion book) --json" | expect "$1 sells a ticket" '.booking.tickets | length > 0'
  bash -c "$(suggestion grpcurl)" | expect "$1 answers grpcurl" 'length > 0'
  stop_dev
}

# Installing them verifies the packages, so packaging need not.
cargo package --workspace --no-verify --allow-dirty
cd "$scratch"

cargo install --debug --locked --root from-git --git "file://$checkout" --rev "$revision" railstock
sell from-git

# No registry has the packages, so each is patched in from where it was unpacked.
patches=()
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
  name=$(basename "${crate%-[0-9]*}")
  mkdir "$name"
  tar --extract --file "$crate" --directory "$name" --strip-components 1
  for licence in LICENSE-MIT LICENSE-APACHE; do
    cmp -s "$name/$licence" "$checkout/$licence" || fail "the package $name lacks $licence"
  done
  [[ $name == railstock ]] || patches+=(--config "patch.crates-io.$name.path='$PWD/$name'")
done
cargo install --debug --root from-packages --path railstock "${patches[@]}"
sell from-packages
