#!/usr/bin/env bash
# Type-checks the console's scripts, and uses it in Debian's Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/lib.sh

[[ -x /usr/bin/chromedriver ]] || apt_get install chromium chromium-driver fonts-dejavu-core
need_python tests/console/requirements.txt
need_debug

typescript=$(conda_package typescript)
CONDA_PREFIX=${typescript%/bin} PATH=$typescript:$PATH tsc --project router/src/console
PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider tests/console
