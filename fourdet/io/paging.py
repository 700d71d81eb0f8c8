"""Works with arrays that may be larger than the memory, by mapping them from files."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

_BLOCK_BYTES = 2**24
_LARGEST_IN_MEMORY = 2**25
_ALIGNMENT = 16


def mapped_file(array: Any) -> mmap.mmap | None:
    """Return the memory map behind an array, or None if it has none.

    A copy-on-write map also gives None, because releasing its pages would discard its changes.
    """
    while isinstance(array, np.ndarray | memoryview) and getattr(array, 'mode', None) != 'c':
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return array if isinstance(array, mmap.mmap) else None


def release_pages(*arrays: Any) -> None:
    """Free the memory that mapped arrays occupy. They are read from disk again when needed."""
    for mapped in map(mapped_file, arrays):
        if mapped is not None and hasattr(mmap, 'MADV_DONTNEED'):
            mapped.madvise(mmap.MADV_DONTNEED)


def in_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Yield an ``[n, ...]`` array in blocks of rows, keeping only one block in memory at a time.

    An empty array gives one empty block.
    """
    rows = max(1, _BLOCK_BYTES // max(1, array[:1].nbytes))
    for start in range(0, max(len(array), 1), rows):
        yield array[start : start + rows]
        if len(array) > rows:
            release_pages(array)


def spread_rows(array: np.ndarray, most: int) -> np.ndarray:
    """Copy at most ``most`` evenly spaced rows of an ``[n, ...]`` array."""
    step, start, parts = len(array) // most + 1, 0, []
    for block in in_blocks(array):
        parts.append(block[-start % step :: step].copy())
        start += len(block)
    return np.concatenate(parts)


class Spool:
    """Builds an array row by row: in memory while it is small, and then in a temporary file."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._file: IO[bytes] | None = None
        self._bytes = 0

    def append(self, rows: np.ndarray) -> None:
        """Add ``[n, ...]`` rows, which must have the same dtype and width as the earlier ones."""
        self._parts.append(rows)
        self._bytes += rows.nbytes
        if self._file or (self._bytes > _LARGEST_IN_MEMORY and len(self._parts) > 1):
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.writelines(part.tobytes() for part in self._parts)
            self._parts = [rows[:0].copy()]

    def array(self) -> np.ndarray:
        """Return all the rows. The temporary file disappears when the array is freed."""
        if self._file is None:
            return self._parts[0] if len(self._parts) == 1 else np.concatenate(self._parts)
        like = self._parts[0]
        count = self._bytes // (like.itemsize * math.prod(like.shape[1:]))
        with self._file:
            self._file.flush()
            return np.asarray(np.memmap(self._file, like.dtype, 'r+', 0, (count, *like.shape[1:])))


def spool_each(streams: Iterable[Iterable[bytes]]) -> list[np.ndarray]:
    """Join the pieces of each stream into a ``[bytes]`` uint8 array.

    The arrays share one :class:`Spool`, so thousands of frames need only one temporary file.
    """
    spool, spans, end = Spool(), [], 0
    for pieces in streams:
        padding = -end % _ALIGNMENT
        spool.append(np.zeros(padding, np.uint8))
        start = end = end + padding
        for piece in pieces:
            spool.append(np.frombuffer(piece, np.uint8))
            end += len(piece)
        spans.append(slice(start, end))
    joined = spool.array() if spans else np.empty(0, np.uint8)
    return [joined[span] for span in spans]
