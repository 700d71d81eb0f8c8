"""Writes small folders of recordings, and runs `fourdet init` on them."""

from pathlib import Path

import numpy as np

from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.registry import DATASETS
from tests.recordings import table_text

LABELS, PEOPLE = ['push', 'wink é'], ['01', '02', '03', '10', '11']


def frames(count=6, scale=1.0, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, 40, 4)) * [scale, scale, scale, 1])


def write_tables(name='{label}/{person} a.csv', labels=LABELS, numbers=None):
    paths = []
    for label in labels:
        for person in PEOPLE:
            path = Path('my data', name.format(label=label, person=person))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                table_text(frames(len(numbers or range(6)), seed=list(bytes(path))), numbers)
            )
            paths.append((path.relative_to('my data').as_posix(), label, person))
    Path('my data/.DS_Store').write_bytes(b'\0')
    Path('my data/README.md').write_text('Notes')
    return paths


def init(*arguments):
    assert main(['init', 'my data', '--out', 'my.py', '--overwrite', *arguments]) == 0
    return load_config('my.py')


def splits(cfg):
    loaders = {side: cfg.get(f'{side}_dataloader') for side in ('train', 'val', 'test')}
    return {side: DATASETS.build(loader.dataset) for side, loader in loaders.items() if loader}


def listing(cfg):
    return {
        side: [(info.name, dataset.classes[info.label], info.group) for info in dataset.videos]
        for side, dataset in splits(cfg).items()
    }


def write_arrays(name='{label}/take{take}.npy', takes=range(6), labels=('push', 'wave'), scale=1):
    """Recordings that differ wherever their names do."""
    for label in labels:
        for take in takes:
            path = Path('my data', name.format(label=label, take=take))
            path.parent.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng(list(bytes(path)))
            np.save(path, scale * rng.normal([0, 0, 2], 0.2, (6, 24, 3)))


def names(cfg):
    return {side: {name for name, *_ in rows} for side, rows in listing(cfg).items()}
