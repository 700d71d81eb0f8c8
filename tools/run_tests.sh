#!/usr/bin/env bash
# Sets up an environment and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/environment.sh dev
# Small tensors gain little from a second thread, and much from a second process.
export OMP_NUM_THREADS=1
# By default the files with the fewest tests would run last, and some of those are the slowest.
python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
