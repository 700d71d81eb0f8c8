"""Cache a config's datasets ahead of training, and repair any damage in their cache."""

import argparse
import os

from fourdet.errors import FourdetError

from .common import LOADERS, add_data_arguments, data_config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        '--workers',
        type=int,
        default=os.cpu_count(),
        help='the number of videos to process at once (default: the number of CPU cores)',
    )


def run(args: argparse.Namespace) -> None:
    from fourdet.config.datasets import dataset_configs
    from fourdet.datasets import SimulatedPeople
    from fourdet.registry import DATASETS, build_part

    if args.workers < 1:
        raise FourdetError(f'--workers must be at least 1, got {args.workers}.')
    loaders = list(filter(None, map(data_config_from(args).get, LOADERS)))
    if not loaders:
        raise FourdetError(
            f'{args.config} has no data to prepare. It needs one of {", ".join(LOADERS)}.'
        )
    for cfg in (cfg for loader in loaders for cfg in dataset_configs(loader)):
        dataset = build_part(DATASETS, {**cfg, 'lazy_init': True})
        if isinstance(dataset, SimulatedPeople):
            print(f'{dataset.description}: nothing to cache')
            continue
        frames, empty = dataset.prepare(args.workers).sum(axis=0)
        dataset.verify_cache(args.workers)
        print(
            f'{dataset.name}, {dataset.split}: {len(dataset.videos):,} videos of {frames:,} frames '
            f'({empty:,} empty) are cached in {dataset.cache.folder}'
        )
