"""What a checkpoint holds, and its version."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.spec.upgrade import FORMAT_VERSION, upgrade

from .sources import read_data
from .stored_config import find_part
from .unpickling import PLAIN_TYPES

_META_TYPES = {
    'model': dict,
    'test_pipeline': list,
    'classes': list,
    'groups': list,
    'dataset_meta': dict,
    'data_defaults': dict,
}


def to_builtins(value: Any, without: Sequence[str] = ()) -> Any:
    """``value`` in built-in types and tensors, less the dict keys in ``without``.

    Any other object becomes its name or its ``repr``, so that the file can be read again.
    """
    if isinstance(value, Mapping):
        return {
            key: to_builtins(item, without) for key, item in value.items() if key not in without
        }
    if isinstance(value, list | tuple | range | set):
        return [to_builtins(item, without) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Tensor) or type(value) in PLAIN_TYPES:
        return value
    return getattr(value, '__name__', None) or repr(value)


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Read a checkpoint, and upgrade it to today's format.

    Args:
        path: A file, a work directory, an http(s) URL, or the name of shipped weights.
    """
    checkpoint = read_data(path)
    meta: Any = checkpoint.get('meta') if isinstance(checkpoint, dict) else None
    version = meta.get('format_version') if isinstance(meta, dict) else None
    if type(version) is not int or version < 1:
        raise FourdetError(
            f'{path} is not a fourdet checkpoint. If it comes from the authors of a method, '
            'run `fourdet convert-checkpoint` on it first.'
        )
    if version > FORMAT_VERSION:
        raise FourdetError(
            f'{path} has format version {version}, and this release reads up to '
            f'{FORMAT_VERSION}. Upgrade fourdet.'
        )
    if not are_weights(checkpoint.get('state_dict')):
        raise FourdetError(f'{path} is damaged: its state_dict is not tensors by name.')
    for name, weight in checkpoint['state_dict'].items():
        if weight.isnan().any():  # The model would still name a class, and score like a guess.
            raise FourdetError(f'{path} is damaged: {name} holds NaN. Use an earlier checkpoint.')
    for key, kind in _META_TYPES.items():
        if not isinstance(meta.get(key), kind | None):
            raise FourdetError(f'{path} is damaged: meta.{key} should be a {kind.__name__}.')
    for key in ('classes', 'groups'):
        if not all(isinstance(name, str | int | float) for name in meta.get(key) or ()):
            raise FourdetError(f'{path} is damaged: meta.{key} should hold names.')
    if not all(isinstance(entry, dict) for entry in (meta.get('data_defaults') or {}).values()):
        raise FourdetError(f'{path} is damaged: meta.data_defaults should hold dicts.')
    meta.pop('config', None)  # MMEngine would run this entry when it resumes.
    upgrade(checkpoint, find_part)
    return checkpoint


def are_weights(value: Any) -> bool:
    """Whether ``value`` is a dict of tensors by name."""
    return isinstance(value, dict) and all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in value.items()
    )
