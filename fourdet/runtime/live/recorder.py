"""Writes frames to a CSV file as they arrive, so that none is lost if the process is killed."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fourdet.errors import FourdetError


class Recorder:
    """Writes a CSV file with a row for each point, and a row of NaN for each empty frame.

    Args:
        path: The file to create. It is removed again if no frame arrives.
        channels: The names of the columns besides x, y and z.
    """

    def __init__(self, path: str | Path, channels: Sequence[str]) -> None:
        self.path, self.frames = Path(path).expanduser(), 0
        if self.path.suffix.lower() != '.csv':
            raise FourdetError(f'Cannot record to {path}: the name must end in .csv.')
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open('xb', buffering=0)
        except OSError as error:
            cause = 'the file already exists' if self.path.exists() else error.strerror
            raise FourdetError(f'Cannot record to {path}: {cause}.') from error
        self._header = ['frame', 'time (s)', 'x', 'y', 'z', *channels]

    def write(self, points: np.ndarray, seconds: float) -> None:
        """Append a frame of ``[n, 3 + F]`` points, at their full precision."""
        cells = points.astype(str).tolist() or [['nan'] * points.shape[1]]
        rows = [[self.frames, f'{seconds:.6f}', *point] for point in cells]
        self._append(rows if self.frames else [self._header, *rows])
        self.frames += 1

    def close(self) -> None:
        """Flush the file to the disk and close it."""
        with self._file:
            os.fsync(self._file.fileno())
        if not self.frames:
            self.path.unlink(missing_ok=True)

    def _append(self, rows: Iterable[Sequence]) -> None:
        """Write the rows together. If that fails, remove the part that was written."""
        text = io.StringIO()
        csv.writer(text, lineterminator='\n').writerows(rows)
        data, size = text.getvalue().encode(), self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.truncate(size)
            raise FourdetError(
                f'Cannot record to {self.path}: {error.strerror}. '
                f'The {self.frames:,} frames that were already written are intact.'
            ) from error
