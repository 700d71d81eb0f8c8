#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
need 3 'CONFIG CHECKPOINT PROCESSES' "$@"
with_torchrun "$3" test "$1" "$2" "${@:4}"
