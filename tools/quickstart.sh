#!/usr/bin/env bash
# Sets up an environment, then pre-trains, fine-tunes and tests on simulated people.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/environment.sh ''

out=work_dirs/quickstart/$(date +%Y%m%d_%H%M%S)
echo '== 1/3 Pre-training on simulated people, with probes of the trained and an untrained encoder'
fourdet train demo/factorized-tiny_simulated_pretrain --work-dir "$out/pretrain"
echo '== 2/3 Fine-tuning, with three labelled videos for each of 20 new actions'
fourdet train demo/factorized-tiny_simulated_finetune --work-dir "$out/finetune" \
    --load-from "$out/pretrain"
echo '== 3/3 Testing on people that training never saw'
fourdet test demo/factorized-tiny_simulated_finetune "$out/finetune" \
    --work-dir "$out/test" --out "$out/metrics.json"
echo "Done. The data was synthetic. Logs, checkpoints and metrics.json are in $out"
echo "For more, activate the environment: source $fourdet_venv/bin/activate"
