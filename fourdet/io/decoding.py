"""What every decoder needs: its library, imported on first use, and errors for bad or huge files.

Code that reads a file raises ``ValueError`` with a clause about that file, such as ``'it has no
column x'``. :func:`reading` then puts the file's name in front of it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Literal

from fourdet.errors import FourdetError

# What to pip install for each module, where that differs from its name.
_PACKAGES = {
    'PIL': 'pillow',
    'av': "'fourdet[matroska]'",
    'cv2': 'opencv-python-headless',
    'dateutil': 'python-dateutil',
    'laspy': "'fourdet[las]'",
    'lazrs': "'fourdet[las]'",
    'mcap': "'fourdet[ros]'",
    'pyarrow': "'fourdet[parquet]'",
    'rosbags': "'fourdet[ros]'",
}


class MissingLibraryError(ValueError):
    """A file's format needs a library that is not installed."""


def library(name: str) -> Any:
    """Import the module ``name``, or raise an error that says what to install."""
    try:
        return import_module(name)
    except ImportError as error:
        top = name.partition('.')[0]
        raise MissingLibraryError(
            f'its format needs the library {top} ({error}). Run: pip install '
            f'{_PACKAGES.get(top, top)}'
        ) from error


_LIMITS = {
    'POINTS': (20_000_000, 'points in one frame'),
    'FRAMES': (2_000_000, 'frames'),
    'FILE_BYTES': (200_000_000_000, 'bytes'),
    'UNPACKED_BYTES': (16_000_000_000, 'bytes of data when unpacked'),
}


def check_limit(
    name: Literal['POINTS', 'FRAMES', 'FILE_BYTES', 'UNPACKED_BYTES'], amount: int
) -> None:
    """Raise ``ValueError`` if ``amount`` is over a limit. ``$FOURDET_MAX_<name>`` overrides it."""
    (default, unit), variable = _LIMITS[name], f'FOURDET_MAX_{name}'
    try:
        limit = float(os.environ.get(variable) or default)
    except ValueError:
        raise FourdetError(f'{variable} must be a number, not {os.environ[variable]!r}.') from None
    if amount > limit:
        raise ValueError(
            f'it has {amount:,} {unit}, but the limit is {limit:,.0f}. Set the environment '
            f'variable {variable} to raise the limit'
        )


def check_complete(announced: int, present: int, unit: str = 'bytes') -> None:
    """Raise ``ValueError`` if a file holds less data than its header announces."""
    if not 0 <= announced <= present:
        raise ValueError(
            f'it is truncated or damaged: its header announces {announced:,} {unit}, but only '
            f'{present:,} are there'
        )


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Report any exception from a format's library as a damaged file.

    Args:
        kind: What the file should be, such as ``'PLY file'``.
    """
    try:
        yield
    except Exception as error:
        cause = ' '.join(f'{type(error).__name__}: {error}'.split())[:200]
        raise ValueError(f'it is truncated, damaged or not a valid {kind} ({cause})') from error


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn a reader's error into a ``FourdetError`` that starts with the name of the file."""
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        cause = 'it does not fit in memory' if isinstance(error, MemoryError) else error
        raise FourdetError(
            f'Cannot read {path}: {getattr(error, "strerror", None) or cause}.'
        ) from error
