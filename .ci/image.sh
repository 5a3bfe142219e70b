#!/usr/bin/env bash
# Builds deploy/Dockerfile without pulling anything, on stand-ins for its base images that are made
# from this machine's files. `image.sh TAG` keeps the image under that tag.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need_docker
need jq
need_optimised

run=railstock-ci-$$-$RANDOM
image=${1:-$run}

tear_down() {
  docker container rm "$run"
  docker image rm "$run" "$run-builder" "$run-runtime"
  docker image prune --force --filter "label=ci=$run"
} >/dev/null 2>&1

# libraries PROGRAM...: the shared libraries that they load.
libraries() {
  ldd "$@" | grep -oP '\s\K/\S+' | xargs realpath --no-symlinks | sort -u
}

# stand_in NAME [FLAG...]: makes an image of the tar file on stdin.
stand_in() {
  docker import --change "LABEL ci=$run" "${@:2}" - "$run-$1" >/dev/null
}

# What the optimised build made, without the leftovers of earlier ones.
artifacts() {
  cargo build --release --locked --message-format json | jq --raw-output '.filenames[]?' |
    grep -F "$target/release/deps/"
  find "$target/release/deps" -samefile "$target/release/railstock"
  printf '%s\n' "$target"/release/{.fingerprint,build}
}

shell=(/bin/sh /bin/mkdir)
authorities=/etc/ssl/certs/ca-certificates.crt
if [[ -n ${RAILSTOCK_BINARY:-} ]]; then
  echo "RAILSTOCK_BINARY is set, so the builder has that binary and a cargo that does nothing."
  install -D "$railstock" "$scratch/root/src/target/release/railstock"
  install -D /bin/true "$scratch/root/bin/cargo"
  { printf '%s\n' "${shell[@]}" "$authorities" && libraries "${shell[@]}"; } |
    tar --create --absolute-names --dereference --files-from - -C "$scratch/root" src bin/cargo |
    stand_in builder
else
  # The real cargo finds this machine's build fresh. The builder has no standard library, so if the
  # context lacks a source file, or the Dockerfile asks for another build, it fails at once.
  toolchain=$(rustc --print sysroot)
  cargo_home=${CARGO_HOME:-$HOME/.cargo}
  programs=("${shell[@]}" "$toolchain"/bin/{cargo,rustc})
  {
    printf '%s\n' "${programs[@]}" "$authorities" "$cargo_home"/registry/{index,cache}
    # Docker is slow with many files, and cargo needs only these of a dependency that is built.
    find "$cargo_home/registry/src" -maxdepth 4 -regextype egrep \
      -regex '.*/(Cargo.toml|.cargo-ok|build.rs|lib.rs)'
    find "$cargo_home" -maxdepth 1 -name config.toml
    libraries "${programs[@]}"
    artifacts
  } | tar --create --absolute-names --dereference --format posix --files-from - \
    --transform "s|^$target/|/src/target/|" |
    stand_in builder --change "ENV PATH=$toolchain/bin:/bin CARGO_HOME=$cargo_home"
fi
libraries "$railstock" | tar --create --absolute-names --dereference --files-from - |
  stand_in runtime

docker build --force-rm --network none --file deploy/Dockerfile --tag "$image" \
  --build-arg "BUILDER=$run-builder" --build-arg "RUNTIME=$run-runtime" .

docker image inspect "$image" | tee "$scratch/image.json" |
  expect "the image's user is a number, and not root" '.[0].Config.User | test("^[1-9][0-9]*:")'
expect "it holds little but the binary" ".[0].Size < $(stat -c %s "$railstock") + 10e6" \
  <"$scratch/image.json"
[[ $(docker run --name "$run" --read-only --network none "$image" --version) == "$("$railstock" --version)" ]] ||
  fail "the image does not run"
docker cp "$run:$authorities" - | tar --extract --to-stdout | cmp - "$authorities" ||
  fail "the image lacks the builder's CA certificates"
echo "ok: it runs with no shell, and is $(jq '.[0].Size / 1e6 | round' "$scratch/image.json") MB"
