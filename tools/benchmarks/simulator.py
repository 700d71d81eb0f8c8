"""Measures how many simulated clips one core makes in a second of CPU time. The target is 300.

python tools/benchmarks/simulator.py people/people_simulated_pretrain [--clips 1000]

It prints the best of three rounds, for the simulator alone and with the recipe's pipeline.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch

from fourdet.cli.common import add_data_arguments, data_config_from, positive
from fourdet.config.datasets import first_dataset, type_name
from fourdet.datasets import SeededIndex
from fourdet.registry import DATASETS, build_part

ROUNDS = 3


def clips_a_second(make: Callable[[int], Any], indices: list[SeededIndex]) -> float:
    make(indices[0])  # Compiles or loads the kernels.
    start = time.process_time()
    for index in indices:
        make(index)
    return len(indices) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument('--clips', type=positive, default=1000, help='in each round (1000)')
    args = parser.parse_args()
    cfg = first_dataset(data_config_from(args).get('train_dataloader'))
    if type_name(cfg) != 'SimulatedPeople':
        parser.error(f'{args.config} does not train on SimulatedPeople.')
    torch.set_num_threads(1)
    dataset = build_part(DATASETS, cfg)
    size = dataset.clips_together
    indices = [SeededIndex(n % size, (n // size,)) for n in range(args.clips)]
    frames, points, _ = dataset[0]['points'].shape
    print(f'Synthetic clips of {frames} frames, sampled to {points} points')
    for name, make in ('simulator', dataset.footage), ('with the pipeline', dataset.__getitem__):
        rate = max(clips_a_second(make, indices) for _ in range(ROUNDS))
        print(f'{name:18}{rate:6.0f} clips a CPU-second')


if __name__ == '__main__':
    main()
