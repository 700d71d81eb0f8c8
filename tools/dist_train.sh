#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/launch.sh"
need 2 'CONFIG PROCESSES' "$@"
with_torchrun "$2" train "$1" "${@:3}"
