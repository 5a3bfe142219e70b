# shellcheck shell=bash
# What the CI scripts share: tools, builds, a scratch folder, and a `railstock dev` that stops with them.

# The last release, which every change must stay compatible with.
release_commit=1abab9f

target=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
tools=${XDG_CACHE_HOME:-$HOME/.cache}/railstock-ci
scratch=$(mktemp -d)
dev_pid=
background_pids=()

# A script that has more to remove redefines this. It is given the exit status.
tear_down() { :; }

clean_up() {
  local status=$? pid
  tear_down "$status" || true
  for pid in "${background_pids[@]}"; do
    # The number of one that has ended may be another process's by now.
    grep -qx "$pid" <<<"$(jobs -pr)" || continue
    kill -TERM "$pid" 2>/dev/null || continue
    wait "$pid" || true
  done
  if [[ -n $dev_pid ]]; then
    kill -KILL "$dev_pid" 2>/dev/null || true
    ((status == 0)) || tail -n 40 "$scratch/dev.log" >&2
  fi
  rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# await SECONDS WHAT COMMAND...: repeats the command until it succeeds.
await() {
  local deadline=$((SECONDS + $1))
  until "${@:3}" >"$scratch/await.out" 2>&1; do
    ((SECONDS < deadline)) || fail "$2: not within $1 s: $(tail -c 2000 "$scratch/await.out")"
    sleep 0.3
  done
  echo "ok: $2"
}

# refused WHAT PATTERN COMMAND...: the command must fail, and say something that matches.
refused() {
  local said
  said=$("${@:3}" 2>&1) && fail "$1: it succeeded"
  grep -qE -- "$2" <<<"$said" || fail "$1: it failed without saying $2: ${said:0:2000}"
  echo "ok: $1"
}

# background NAME COMMAND...: runs it until the script ends, with its output in $scratch/NAME.log.
background() {
  "${@:2}" >"$scratch/$1.log" 2>&1 &
  background_pids=("$!" "${background_pids[@]}")
}

# listening NAME: prints the address of a server in the background, once it has one.
listening() {
  await 60 "the $1 listens" grep '^listening on' "$scratch/$1.log" >/dev/null
  sed -n 's/^listening on //p' "$scratch/$1.log"
}

# report NAME: prints the JSON of a `railstock bench` in the background that has ended.
report() {
  sed -n '/^{/,/^}/p' "$scratch/$1.log"
}

# leader COMMAND...: prints the short host name of the first shard's leader, by a command that prints the
# status. On a starved machine, a leader may go a second without an answer, and is then not shown as one.
leader() {
  await 30 "a node leads" find_leader "$@" >&2
  cat "$scratch/leader"
}

find_leader() {
  "$@" | jq --exit-status --raw-output '.shards[0].nodes[] | select(.role == "ROLE_LEADER").address
    | split(".")[0] | split(":")[0]' >"$scratch/leader"
}

# conda_package PACKAGE: prints the folder of its programs, once it has them from conda-forge.
conda_package() {
  compgen -G "$tools/$1/conda-meta/$1-*.json" >/dev/null ||
    micromamba create -q -y -p "$tools/$1" -c conda-forge "$1" >&2 || return
  echo "$tools/$1/bin"
}

# need TOOL[:PACKAGE]...: puts each on the PATH, from conda-forge if it is not there already.
need() {
  local tool
  for tool; do
    command -v "${tool%:*}" >/dev/null || PATH=$PATH:$(conda_package "${tool#*:}")
  done
}

# apt_get VERB PACKAGE...
apt_get() {
  apt-get -qq update
  apt-get -qq --no-install-recommends "$@"
}

# need_debug: sets `railstock` to the build that the tests use, and builds the examples.
need_debug() {
  cargo build --locked --workspace --bins --examples
  railstock=$target/debug/railstock
}

# need_optimised: sets `railstock` to a binary that is installed as the README says, or to
# RAILSTOCK_BINARY if that is given. The build is shared with `cargo build --release`.
need_optimised() {
  [[ -n ${RAILSTOCK_BINARY:-} ]] ||
    cargo install --quiet --path . --locked --root "$target/installed"
  # shellcheck disable=SC2034
  railstock=$(realpath "${RAILSTOCK_BINARY:-$target/installed/bin/railstock}")
}

# unpack_release FOLDER: puts the files of the last release there.
unpack_release() {
  git cat-file -e "$release_commit^{commit}" 2>/dev/null ||
    fail "this checkout lacks the release, commit $release_commit. Try: git fetch --unshallow"
  mkdir -p "$1"
  git archive "$release_commit" | tar --extract --directory "$1"
}

# cargo_aside FOLDER ARGUMENT...: runs cargo on another copy of Railstock. It reuses this checkout's
# compiled dependencies, and puts its binaries in the folder. Cargo tells copies of a crate apart
# only by their versions, profiles and paths within the workspace, so one of those must differ.
cargo_aside() {
  CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$1 cargo "${@:2}"
}

# need_docker: ends the script, with success, where no Docker daemon answers.
need_docker() {
  docker info >/dev/null 2>&1 && return
  echo "SKIPPED: $0 needs Docker, and no daemon answers."
  exit 0
}

# need_python REQUIREMENTS: puts first on the PATH a virtual environment that has them.
need_python() {
  local venv=$tools/venv-${1//[^a-z]/-}
  [[ -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
  PATH=$venv/bin:$PATH
}

# start_dev COMMAND...: runs a `railstock dev`, and sets RAILSTOCK_ADDR once it sells.
start_dev() {
  : >"$scratch/dev.out"
  TMPDIR=$scratch "$@" --listen 127.0.0.1:0 >"$scratch/dev.out" 2>"$scratch/dev.log" &
  dev_pid=$!
  local deadline=$((SECONDS + 60))
  until [[ -n $(suggestion grpcurl) ]]; do
    kill -0 "$dev_pid" 2>/dev/null || fail "dev ended before it was ready"
    ((SECONDS < deadline)) || fail "dev did not get ready"
    sleep 0.1
  done
  RAILSTOCK_ADDR=$(sed -n '1s/^listening on //p' "$scratch/dev.out")
  export RAILSTOCK_ADDR
}

stop_dev() {
  kill -TERM "$dev_pid"
  wait "$dev_pid" || fail "dev did not stop cleanly"
  dev_pid=
  unset RAILSTOCK_ADDR
}

# suggestion WORD: the line to paste that dev printed with that word in it.
suggestion() {
  grep -m 1 -E "^  (.* )?$1 " "$scratch/dev.out" || true
}

# try_dev COMMAND...: runs a `railstock dev`, and pastes the lines that it prints.
try_dev() {
  start_dev "$@"
  bash -c "$(suggestion search) --json" | expect "$* finds trains" '.offers | length > 0'
  bash -c "$(suggestion book) --json" | expect "it sells a ticket" '.booking.tickets | length > 0'
  bash -c "$(suggestion grpcurl)" | expect "it answers grpcurl" 'length > 0'
  stop_dev
}

# expect WHAT FILTER: the JSON on stdin must satisfy the jq filter. No input at all is a failure.
expect() {
  local answer
  answer=$(cat)
  jq --exit-status --null-input "input | $2" <<<"$answer" >/dev/null ||
    fail "$1: $2 does not hold for ${answer:0:2000}"
  echo "ok: $1"
}
