"""Measures the time to label a lidar scan, and the memory needed for thousands. Use one thread.

python tools/benchmarks/lidar.py speed CHECKPOINT sequences/08
python tools/benchmarks/lidar.py memory sequences --scans 5000 --drives 5
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the fastest of three runs, after a first run that compiles the kernels."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def speed(args: argparse.Namespace) -> None:
    import torch

    from fourdet.apis import Inferencer

    inferencer, rng = Inferencer(args.checkpoint), np.random.default_rng(0)
    video = inferencer.reader.read(args.drive).video
    each = cpu_seconds(lambda: inferencer(args.drive)) / len(video)
    print(f'{each:.2f} s a scan of {len(video[0]):,} points, from its file to its labels')

    # A denser sensor: each point ten times, moved by a few centimetres.
    warnings.simplefilter('ignore')
    dense = np.repeat(video[0], 10, axis=0)
    dense[:, :3] += rng.normal(0, 0.02, (len(dense), 3))
    small, large = (cpu_seconds(lambda x=x: inferencer([x])) for x in (video[0], dense))
    print(f'Ten times the points in a scan: {large / small:.1f} times the time')

    model, seconds = inferencer.model, []
    for count in 12_288, 122_880:
        points = torch.from_numpy(dense[rng.choice(len(dense), (1, 3, count)), :3])
        features = torch.randn(1, 3, count, model.embedder.point_features)
        with torch.inference_mode():
            seconds.append(cpu_seconds(lambda p=points, f=features: model(p, None, f)))
    print(f'Ten times the points in one tile, the model alone: {seconds[1] / seconds[0]:.1f} times')


def repeat_drive(source: Path, target: Path, scans: int) -> None:
    """Make a long drive from symbolic links, by going back and forth along a short one."""
    count = len(list(source.glob('velodyne/*.bin')))
    there_and_back = itertools.cycle([*range(count), *range(count - 2, 0, -1)])
    numbers = list(itertools.islice(there_and_back, scans))
    for folder, suffix in ('velodyne', 'bin'), ('labels', 'label'):
        (target / folder).mkdir(parents=True)
        for place, number in enumerate(numbers):
            link = target / folder / f'{place:06}.{suffix}'
            link.symlink_to(source.resolve() / folder / f'{number:06}.{suffix}')
    np.savetxt(target / 'poses.txt', np.loadtxt(source / 'poses.txt')[numbers])
    (target / 'calib.txt').symlink_to(source.resolve() / 'calib.txt')


def memory(args: argparse.Namespace) -> None:
    sources = itertools.cycle(sorted(path.parent for path in args.sequences.glob('*/velodyne')))
    with tempfile.TemporaryDirectory() as folder:
        for number in range(args.drives):
            repeat_drive(next(sources), Path(folder, f'd/{number:02}'), args.scans // args.drives)
        short = 'train_cfg.max_epochs=1 val_cfg=None val_dataloader=None val_evaluator=None'
        for command in (
            'init d --task semantic-segmentation --out d.py',
            f'train d.py --cfg-options {short} param_scheduler=None',
        ):
            process = subprocess.Popen(
                [sys.executable, '-m', 'fourdet', *command.split()],
                cwd=folder,
                env={**os.environ, 'FOURDET_CACHE': f'{folder}/cache'},
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f'{command} failed')
            seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
            print(f'{command.split()[0]}: {peak:.2f} GB at most, {seconds:.0f} CPU-seconds')


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    of_speed, of_memory = commands.add_parser('speed'), commands.add_parser('memory')
    of_speed.add_argument('checkpoint')
    of_speed.add_argument('drive')
    of_speed.set_defaults(run=speed)
    of_memory.add_argument('sequences', type=Path)
    of_memory.add_argument('--scans', type=int, default=5000)
    of_memory.add_argument('--drives', type=int, default=5)
    of_memory.set_defaults(run=memory)
    arguments = parser.parse_args()
    arguments.run(arguments)
