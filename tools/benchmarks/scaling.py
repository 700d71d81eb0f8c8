"""Time and memory of `fourdet init` at ten times the length, and the number, of recordings.

python tools/benchmarks/scaling.py

The recordings are random points: 64 a frame, in CSV files or in folders of .npy frames.
"""

import contextlib
import io
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from fourdet.cli import main
from fourdet.scaffold import draft  # noqa: F401  Imported here, so that no run pays for it.

POINTS = 64


def write(root: Path, kind: str, files: int, frames: int) -> None:
    points = np.random.default_rng(0).normal(size=(frames, POINTS, 3))
    rows = np.c_[np.arange(frames).repeat(POINTS), points.reshape(-1, 3)]
    np.savetxt(text := io.StringIO(), rows, '%.5g', ',', header='frame,x,y,z', comments='')
    for number in range(files):
        path = root / f'class{number % 2}' / f'{number}'
        (path if kind == 'npy' else path.parent).mkdir(parents=True, exist_ok=True)
        if kind == 'csv':
            path.with_suffix('.csv').write_text(text.getvalue())
        for frame in range(frames if kind == 'npy' else 0):
            np.save(path / f'{frame}.npy', points[frame])


def measure(scratch: Path) -> tuple[float, float]:
    """Return the CPU seconds of `fourdet init`, and the megabytes that it adds at its peak."""
    import resource

    os.environ['FOURDET_CACHE'] = str(scratch / 'cache')
    before, began = psutil.Process().memory_info().rss, time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main(['init', str(scratch / 'data'), '--out', str(scratch / 'my.py')]) == 0
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - began, (peak - before) / 1e6


if __name__ == '__main__':
    for kind in ('csv', 'npy'):
        for files, frames in ((20, 300), (20, 3000), (200, 300)):
            with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
                write(Path(scratch, 'data'), kind, files, frames)
                seconds, megabytes = pool.submit(measure, Path(scratch)).result()
            print(
                f'{files} {kind} recordings of {frames} frames: {seconds:.1f} s, {megabytes:.0f} MB'
            )
