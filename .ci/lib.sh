# shellcheck shell=bash
# What the CI scripts share: tools, a scratch folder, and a `railstock dev` that stops with them.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/railstock-ci
scratch=$(mktemp -d)
dev_pid=

clean_up() {
  local status=$?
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

# need TOOL...: puts each on the PATH, from conda-forge if it is not there already.
need() {
  local tool
  for tool; do
    command -v "$tool" >/dev/null && continue
    [[ -x $tools/$tool/bin/$tool ]] ||
      micromamba create -q -y -p "$tools/$tool" -c conda-forge "$tool"
    PATH=$PATH:$tools/$tool/bin
  done
}

# need_python REQUIREMENTS: puts first on the PATH a virtual environment that has them.
need_python() {
  local venv=$tools/venv-${1//[^a-z]/-}
  [[ -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
  PATH=$venv/bin:$PATH
}

# start_dev BINARY [FLAG...]: returns once it sells, with its address in RAILSTOCK_ADDR.
start_dev() {
  : >"$scratch/dev.out"
  TMPDIR=$scratch "$1" dev --listen 127.0.0.1:0 "${@:2}" >"$scratch/dev.out" 2>"$scratch/dev.log" &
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

# expect WHAT FILTER: the JSON on stdin must satisfy the jq filter. No input at all is a failure.
expect() {
  local answer
  answer=$(cat)
  jq --exit-status --null-input "input | $2" <<<"$answer" >/dev/null ||
    fail "$1: $2 does not hold for ${answer:0:2000}"
  echo "ok: $1"
}
