#!/usr/bin/env bash
# The whole GPU check, with no dataset: tests, a short training run, and the benchmarks.
# Run it in an environment that has fourdet[dev].
#   tools/gpu_check.sh [OUT_FOLDER]
# With DEVICE=cpu it rehearses the same steps without a GPU, at a small batch.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-work_dirs/gpu_check}
device=${DEVICE:-cuda}
# Else a kernel that gave way to the reference would pass unseen.
export PYTHONWARNINGS='error:The Triton kernel'

if [ "$device" = cuda ]; then
    python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU.")'
    step=(--batch-size 96 --compile)
else
    export CUDA_VISIBLE_DEVICES=-1
    step=(--batch-size 2 --repeats 1)
fi

# Each size of a cloud compiles a kernel, so two of the seeded cases' six sizes must do.
python -m pytest -q tests/ops tests/models/test_fast_paths.py \
    -k 'not numba and not ampere and not (-0 or -2 or -3 or -4)'
python -m fourdet train demo/p4t-tiny_figures_pretrain --amp --work-dir "$out/pretrain" \
    --cfg-options train_cfg.max_epochs=4
python -m fourdet benchmark ops --device "$device" --out "$out/ops.json"
python -m fourdet benchmark step uni4d/p4t_msr_pretrain --device "$device" "${step[@]}" \
    --out "$out/uni4d.json"
echo "The check passed on $device. The figures are in $out"
