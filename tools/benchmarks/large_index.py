"""Times opening an index of NTU's size from its cache, and measures what data workers share.

The files are synthetic, in NTU's published .npz format. They need about 3 GB in the temporary
folder. Linux only.
"""

import statistics
import tempfile
import time
from itertools import islice, product
from pathlib import Path

import numpy as np
import psutil
from torch.utils.data import DataLoader

from fourdet.datasets import NTU60

TRAINING_PERFORMERS, TEST_PERFORMERS = [1, 2, 4, 5, 8, 9, 13, 14], [3, 6, 7, 10]
TRAINING_VIDEOS, TEST_VIDEOS, TRAINING_CLIPS = 40_320, 16_560, 757_374
PIPELINE = [
    {'type': 'WindowFrames', 'num_frames': 24, 'stride': 2, 'step': 2, 'short_videos': 'drop'},
    {'type': 'SamplePoints', 'num_points': 16},
    {'type': 'PackClip'},
]
WORKERS = 4


def write_videos(root: Path, performers: list[int], clips: np.ndarray, points: int) -> None:
    """One video for each entry of ``clips``, just long enough to give that many."""
    names = product(range(1, 18), range(1, 4), performers, (1, 2), range(1, 61))
    for numbers, count in zip(names, clips, strict=False):
        frames = np.empty(45 + 2 * count, object)
        frames[:] = [np.ones((points, 3))] * len(frames)
        np.savez(root / 'S{:03}C{:03}P{:03}R{:03}A{:03}'.format(*numbers), data=frames)


def time_index(root: Path, cache: str) -> None:
    clips = np.diff(np.arange(TRAINING_VIDEOS + 1) * TRAINING_CLIPS // TRAINING_VIDEOS)
    write_videos(root, TRAINING_PERFORMERS, clips, points=4)
    write_videos(root, TEST_PERFORMERS, clips[:TEST_VIDEOS], points=4)
    for split in ('all', 'train'):
        seconds = []
        for _ in range(4):  # The first may build the cache.
            start = time.perf_counter()
            dataset = NTU60(PIPELINE, split, root, cache_root=cache)
            seconds.append(time.perf_counter() - start)
        print(
            f'{split}: {len(dataset.videos):,} videos and {len(dataset):,} clips open in '
            f'{statistics.median(seconds[1:]):.1f} s (first: {seconds[0]:.1f} s)'
        )


def measure_sharing(root: Path, cache: str) -> None:
    write_videos(root, TRAINING_PERFORMERS, np.full(100, 20), points=10_000)
    dataset = NTU60(PIPELINE, 'train', root, cache_root=cache)
    batches = iter(DataLoader(dataset, 16, shuffle=True, num_workers=WORKERS, collate_fn=len))
    print(f'{sum(islice(batches, 100)):,} clips read by {WORKERS} workers')
    for worker in psutil.Process().children():
        if frames := [m for m in worker.memory_maps() if m.path.startswith(cache)]:
            held, share = (sum(getattr(m, size) for m in frames) / 1e6 for size in ('rss', 'pss'))
            print(f'A worker has {held:.0f} MB of frames in memory, and is charged {share:.0f} MB')


if __name__ == '__main__':
    for benchmark in (time_index, measure_sharing):
        with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as cached:
            benchmark(Path(data), cached)
