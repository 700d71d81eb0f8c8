#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
need 4 'PARTITION JOB_NAME CONFIG CHECKPOINT' "$@"
with_slurm "$1" "$2" test "${@:3}"
