"""Reads what ``torch.save`` wrote, as data.

``weights_only=True`` alone checks no checksum, unpacks any size, and still lets a file call
``bytearray(10**12)`` or import a codec.
"""

import argparse
import io
import pickletools
import re
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from fourdet.errors import FourdetError

PLAIN_TYPES = (type(None), bool, int, float, str, torch.dtype, torch.device)
# The authors' scripts store their arguments as a Namespace, and milestones as a Counter.
_HARMLESS_GLOBALS = re.compile(
    r'collections\.(OrderedDict|Counter)|argparse\.Namespace|(__builtin__|builtins)\.set'
    r'|torch\._utils\._rebuild_(tensor_v2|parameter)'
    r'|torch\.((?!Typed|Untyped)\w+Storage|Size|device|b?float\d+|u?int\d+|bool)'
)
# How many times its size a file may unpack to. torch compresses nothing; tied weights repeat.
_MOST_GROWTH = 16
_SLACK_BYTES, _SLACK_VALUES = 2**20, 10**5
_MOST_NESTING = 64
# Before zips, a file began with a magic number, a version, the system, the data and its keys.
_LEGACY_PICKLES = 5


class _Refused(Exception):
    """Its message continues a sentence that starts with the file's name."""


def unpickle(path: Path, name: str | Path) -> Any:
    """The file's tensors and plain values, on the CPU. Errors call it ``name``."""
    try:
        most_bytes = _MOST_GROWTH * path.stat().st_size + _SLACK_BYTES
        with path.open('rb') as file:
            if file.read(4) == b'PK\x03\x04':
                stream, pickled_bytes = _repack(file, most_bytes)
            else:
                file.seek(0)
                for _ in range(_LEGACY_PICKLES):
                    _check_globals(file)
                stream, pickled_bytes = file, file.tell()
            stream.seek(0)
            with torch.serialization.safe_globals([argparse.Namespace]):
                stored = torch.load(stream, map_location='cpu', weights_only=True, mmap=False)
        return _Copier(_MOST_GROWTH * pickled_bytes + _SLACK_VALUES, most_bytes).copy(stored)
    except _Refused as refusal:
        raise FourdetError(f'{name} {refusal}.') from None
    except PermissionError as error:
        raise FourdetError(f'Cannot read {name}: {error.strerror}.') from error
    except Exception as error:  # Zips and pickles fail on damaged files in many ways.
        raise FourdetError(
            f'{name} is damaged, or is no checkpoint ({type(error).__name__}). '
            'Use another copy, or an earlier one.'
        ) from error


def _repack(file: IO[bytes], most_bytes: int) -> tuple[IO[bytes], int]:
    """A checked copy of a zip, so that torch's reader sees only what ours saw.

    Returns:
        The copy, and the size of its pickles.
    """
    stream, pickled_bytes = io.BytesIO(), 0
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(stream, 'w') as copy:
        members = source.infolist()
        if (total := sum(member.file_size for member in members)) > most_bytes:
            raise _Refused(f'would unpack to {total:,} bytes, over {_MOST_GROWTH} times its size')
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Refused('is compressed in a way that torch does not read')
            entry = zipfile.ZipInfo(member.filename)
            entry.file_size = member.file_size
            with source.open(member) as reader, copy.open(entry, 'w') as writer:
                shutil.copyfileobj(reader, writer)  # Reading to the end verifies the checksum.
            if member.filename.lower().endswith('.pkl'):
                _check_globals(io.BytesIO(copy.read(entry)))
                pickled_bytes += member.file_size
    return stream, pickled_bytes


def _check_globals(stream: IO[bytes]) -> None:
    """Go through one pickle without running it."""
    for operation, argument, _ in pickletools.genops(stream):
        if operation.name == 'GLOBAL':
            named = str(argument).replace(' ', '.')
            if not _HARMLESS_GLOBALS.fullmatch(named):
                raise _not_data(named)


def _not_data(kind: str) -> _Refused:
    return _Refused(f'holds a pickled {kind[:80]!r}, and only tensors and plain values are read')


class _Copier:
    """Rebuilds loaded values in built-in containers, within a budget.

    A few bytes of pickle can hold a list within itself, one list a billion times, or a tensor
    that repeats one number without end.
    """

    def __init__(self, most_values: int, most_tensor_bytes: int) -> None:
        self.values_left, self.bytes_left = most_values, most_tensor_bytes

    def copy(self, value: Any, depth: int = 0) -> Any:
        self.values_left -= 1 + (len(value) if isinstance(value, str) else 0)
        if isinstance(value, Tensor):
            self.bytes_left -= value.numel() * value.element_size()
        if min(self.values_left, self.bytes_left) < 0 or depth > _MOST_NESTING:
            raise _Refused('describes far more data than it holds')
        if isinstance(value, Tensor):
            return Tensor.detach(value)
        if type(value) in PLAIN_TYPES:
            return value
        if isinstance(value, argparse.Namespace):
            return argparse.Namespace(**self.copy(vars(value), depth + 1))
        if isinstance(value, dict):  # A pickle can hide an instance's own methods.
            pairs = dict.items(value)
            return {self.copy(key, depth + 1): self.copy(item, depth + 1) for key, item in pairs}
        for container in (list, tuple, set):
            if isinstance(value, container):
                return container(self.copy(item, depth + 1) for item in value)
        raise _not_data(type(value).__name__)
