"""Imports each format's library on first use, so that a minimal installation can read the rest."""

from importlib import import_module
from typing import Any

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
