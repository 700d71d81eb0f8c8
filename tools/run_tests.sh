#!/usr/bin/env bash
# Sets up an environment and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/environment.sh dev
python -m pytest "$@"
