"""Times a paper-sized Uni4D step against its unoptimised form, with the CPU limited to AVX2.

python tools/benchmarks/uni4d_avx2.py
"""

import argparse
import os
import statistics
import tempfile
import time

CAPS = {
    'ATEN_CPU_CAPABILITY': 'avx2',
    'ONEDNN_MAX_CPU_ISA': 'AVX2',
    'MKL_ENABLE_INSTRUCTIONS': 'AVX2',
    'NUMBA_CPU_NAME': 'haswell',
    'NUMBA_CPU_FEATURES': '',
}
RECIPE = 'uni4d/p4t_msr_pretrain'


def compare(batch_size: int, repeats: int) -> None:
    import torch  # The libraries read their caps when they are imported.

    from fourdet.analysis.benchmark.step import Trainer, generated_batch, size_of
    from fourdet.engine import load_config

    assert torch.backends.cpu.get_cpu_capability() == 'AVX2'
    cfg, unchecked = load_config(RECIPE), load_config(RECIPE, {'model.neck.checkpointing': False})
    trainers = {
        'plain': Trainer(cfg, 'plain', 'cpu'),
        'as shipped': Trainer(cfg, 'float32', 'cpu'),
        'no gradient checkpointing': Trainer(unchecked, 'float32', 'cpu'),
    }
    batch = generated_batch(trainers['plain'].model, size_of(cfg, batch_size, None, None), 'cpu')

    def seconds(trainer: Trainer) -> float:
        start = time.process_time()
        trainer.step(batch)
        return (time.process_time() - start) / batch_size

    # Alternate between the trainers, so that a busy moment slows all equally. Round one warms up.
    rounds = [list(map(seconds, trainers.values())) for _ in range(1 + repeats)][1:]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(trainers, medians, strict=True):
        print(f'{name:26} {median:5.2f} s a clip {medians[0] / median:5.2f} x')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--batch-size', type=int, default=4)
    parser.add_argument('--repeats', type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({'NUMBA_CACHE_DIR': folder, **os.environ, **CAPS})
        compare(args.batch_size, args.repeats)


if __name__ == '__main__':
    main()
