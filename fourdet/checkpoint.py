"""The checkpoint format: tensors and plain values, so that opening one never runs code.

A checkpoint is a dict with ``state_dict`` and ``meta``. ``meta`` holds ``format_version``, the
``model`` and ``test_pipeline`` configs, and the ``classes``. Training adds its own state.
"""

import argparse
import os
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fourdet import registry
from fourdet.errors import FourdetError

FORMAT_VERSION = 1
_KEYS_THAT_IMPORT = ('_scope_', 'init_cfg', 'custom_imports')


def plain(value: Any, without: Sequence[str] = ()) -> Any:
    """``value`` in built-in types and tensors, less the dict keys in ``without``."""
    if isinstance(value, Mapping):
        return {key: plain(item, without) for key, item in value.items() if key not in without}
    if isinstance(value, list | tuple | range):
        return [plain(item, without) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, type):
        return value.__name__
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def describe(model: Any, test_pipeline: Any, classes: Sequence[str] | None) -> dict[str, Any]:
    """The ``meta`` entries that let a checkpoint be used without its config file."""
    meta = {'model': model, 'test_pipeline': test_pipeline, 'classes': classes}
    return {'format_version': FORMAT_VERSION, **plain(meta, without=_KEYS_THAT_IMPORT)}


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary path that replaces ``path`` once it has been written in full."""
    temporary = Path(f'{path}.tmp')
    try:
        temporary.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise FourdetError(f'Cannot write {path}: {error.strerror}.') from error
    finally:
        if temporary.exists():
            temporary.unlink()


def require_file(path: str | Path) -> Path:
    """The checkpoint's path, or an error that lists the checkpoints near it."""
    path = Path(path).expanduser()
    if not path.is_file():
        folder = path if path.is_dir() else path.parent
        others = sorted(file.name for file in folder.glob('*.pth'))
        advice = f'{folder} holds {", ".join(others)}.' if others else 'Check the path.'
        raise FourdetError(
            f'There is no checkpoint file {path}. {advice} '
            'Training writes them to work_dirs/<config name>/.'
        )
    return path


def read_data(path: str | Path) -> Any:
    """What ``torch.save`` wrote, on the CPU, if it holds nothing but data."""
    path = require_file(path)
    try:
        # The authors' scripts store their arguments as a Namespace, which is inert.
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location='cpu', weights_only=True)
    except Exception as error:  # torch fails on damaged files in many ways.
        named = re.search(r'GLOBAL (\S+)', str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            fault = f'holds a pickled {named[1]}, and only tensors and plain values are read'
        else:
            fault = f'is damaged, or is no checkpoint ({type(error).__name__})'
        raise FourdetError(f'{path} {fault}. Use another copy, or an earlier one.') from error


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A checkpoint of a format that this release knows."""
    checkpoint = read_data(path)
    meta = checkpoint.get('meta') if isinstance(checkpoint, dict) else None
    version = meta.get('format_version') if isinstance(meta, dict) else None
    if not isinstance(version, int) or 'state_dict' not in checkpoint:
        raise FourdetError(
            f'{path} is not a fourdet checkpoint. If it comes from the authors of a method, '
            'run `fourdet convert-checkpoint` on it first.'
        )
    if version > FORMAT_VERSION:
        raise FourdetError(
            f'{path} has format version {version}, and this release reads up to '
            f'{FORMAT_VERSION}. Upgrade fourdet.'
        )
    checkpoint['meta'].pop('config', None)  # MMEngine would run this entry when it resumes.
    return checkpoint


def check_stored_config(cfg: Any, path: str | Path) -> None:
    """Refuse a stored model config that names anything but registered parts."""
    parts = [registry.MODELS, registry.EMBEDDERS, registry.BACKBONES, registry.NECKS]
    parts += [registry.HEADS, registry.LOSSES, registry.TRANSFORMS]
    known = [name for part in parts for name in registry.registered_types(part)]
    pending = [cfg]
    while pending:
        node = pending.pop()
        if isinstance(node, list | tuple):
            pending.extend(node)
        elif isinstance(node, dict):
            if refused := node.keys() & _KEYS_THAT_IMPORT:
                raise FourdetError(f'{path} sets {min(refused)}, which could run code. Refused.')
            if 'type' in node and node['type'] not in known:
                raise FourdetError(
                    f'{path} needs {node["type"]!r}, which is not registered. If it is a '
                    "plugin's, name the plugin's module in `imports`."
                )
            pending.extend(node.values())


def mismatches(module: nn.Module, weights: Mapping[str, Tensor], prefix: str = '') -> list[str]:
    """Every way in which the weights under ``prefix`` differ from the module's own."""
    own = module.state_dict(prefix=prefix)
    faults = [
        f'{key} is {list(weights[key].shape)} in the file and {list(value.shape)} in the model'
        for key, value in own.items()
        if key in weights and weights[key].shape != value.shape
    ]
    faults += [f'{key} is not in the file' for key in own if key not in weights]
    extra = [key for key in weights if key.startswith(prefix) and key not in own]
    return faults + [f'{key} is not in the model' for key in extra]


def require_fit(faults: Sequence[str], path: str | Path) -> None:
    """Raise if there are mismatches, naming the first few."""
    if faults:
        more = f'; and {len(faults) - 4} more' if len(faults) > 4 else ''
        raise FourdetError(
            f'{path} does not fit the model: {"; ".join(faults[:4])}{more}. '
            'Use a config with the model that it was trained with.'
        )


def load_weights(
    module: nn.Module, weights: Mapping[str, Tensor], path: str | Path, prefix: str = ''
) -> None:
    """Load all of the module's weights from those under ``prefix``, or none of them."""
    require_fit(mismatches(module, weights, prefix), path)
    module.load_state_dict({key: weights[prefix + key] for key in module.state_dict()})
