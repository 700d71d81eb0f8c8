#!/usr/bin/env bash
# Sets up an environment, then pre-trains, fine-tunes and tests on synthetic demo data.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/environment.sh ''

out=work_dirs/quickstart/$(date +%Y%m%d_%H%M%S)
echo '== 1/3 Uni4D+ pre-training, without labels'
fourdet train demo/p4t-tiny_varied-figures_pretrain --work-dir "$out/pretrain"
echo '== 2/3 Fine-tuning, with five labelled videos a class'
fourdet train demo/p4t-tiny_varied-figures_finetune --work-dir "$out/finetune" \
    --load-from "$out/pretrain"
echo '== 3/3 Testing on actors that training never saw'
fourdet test demo/p4t-tiny_varied-figures_finetune "$out/finetune" \
    --work-dir "$out/test" --out "$out/metrics.json"
echo "Done. The data was synthetic. Logs, checkpoints and metrics.json are in $out"
echo "For more, activate the environment: source $fourdet_venv/bin/activate"
