#!/usr/bin/env bash
# Lints and type-checks every tracked Python file.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh
need_python .ci/requirements.txt

mapfile -t files < <(git ls-files '*.py')
ruff check --no-cache "${files[@]}"
ruff format --no-cache --check "${files[@]}"

python -m grpc_tools.protoc -I proto --mypy_out="quiet:$scratch" --mypy_grpc_out="quiet:$scratch" \
  proto/railstock/v1/*.proto
# Each folder is a program of its own: `railstock` is a module in one, and the stubs in another.
dirname "${files[@]}" | sort -u | while read -r folder; do
  stubs=
  [[ $folder != examples/python ]] || stubs=$scratch
  (cd "$folder" && git ls-files -z ':(glob)*.py' |
    MYPYPATH=$stubs xargs -0 mypy --strict --cache-dir=/dev/null)
done
