"""Reads NumPy's object arrays, which are pickles, without letting them run code.

Published datasets store frames of different sizes this way. Even NumPy's own constructors are
unsafe to give to a pickle, because it can set a dtype's flags so that raw bytes are taken for
pointers. So the pickle only fills plain records, and this module builds the arrays from them.
"""

import io
import math
import pickle
import pickletools
from typing import Any

import numpy as np

from ..decoding import decoding


class _Record:
    """Stands in for an array or a dtype, and keeps the data that the pickle gives it."""

    __slots__ = ('arguments', 'state')

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _RecordUnpickler(pickle.Unpickler):
    refused: str | None = None

    def find_class(self, module: str, name: str) -> Any:
        if module.partition('.')[0] != 'numpy' or name not in ('dtype', 'ndarray', '_reconstruct'):
            self.refused = f'{module}.{name}'
            raise pickle.UnpicklingError
        # A new class each time, because a pickle can modify a class.
        return type(name, (_Record,), {})


def unpickle_frames(data: bytes) -> list[np.ndarray]:
    """Return the numeric arrays inside a pickled object array."""
    # latin1 preserves the bytes of arrays that were pickled by Python 2.
    unpickler = _RecordUnpickler(io.BytesIO(data), encoding='latin1')
    try:
        with decoding('array of frames'):
            for opcode, argument, _ in pickletools.genops(data):
                # A damaged length or index would make the unpickler allocate gigabytes. genops
                # checks the lengths, and this checks the indices.
                if opcode.name.endswith(('PUT', 'FRAME')) and (argument or 0) > len(data):
                    raise ValueError('an index points past the end of the data')
            _, shape, _, _, items = unpickler.load().state
            if len(shape) > 1:  # NumPy stores frames of equal size as individual numbers.
                return list(np.fromiter(items, np.float64).reshape(shape))
            return list(map(_array, items))
    except ValueError:
        if unpickler.refused:
            refused = unpickler.refused[:80]
            raise ValueError(
                f'it holds a pickled {refused}. For safety, only arrays are read'
            ) from None
        raise


def _array(record: _Record) -> np.ndarray:
    _, shape, kind, column_major, data = record.state
    code, order = kind.arguments[0], kind.state[1]
    if code not in [f'{letter}{size}' for letter in 'fiu' for size in (1, 2, 4, 8)]:
        raise ValueError('a frame must be an array of numbers')
    dtype = np.dtype(code).newbyteorder(order)
    data = data.encode('latin1') if isinstance(data, str) else data
    values = np.frombuffer(data, dtype, math.prod(map(int, shape)))
    return values.reshape(shape, order='F' if column_major else 'C')
