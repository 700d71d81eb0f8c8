#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
need 4 'PARTITION JOB_NAME CONFIG WORK_DIR' "$@"
with_slurm "$1" "$2" train "$3" --work-dir "$4" "${@:5}"
