"""Checks a config that came out of a file, before anything is built from it."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.overrides import TorchFunctionMode

from fourdet import registry
from fourdet.errors import FourdetError
from fourdet.spec.arguments import KEYS_THAT_IMPORT, LARGEST_INTEGER

# Shipped models have under two modules for each tensor.
_MODULES_PER_TENSOR, _SPARE_MODULES = 8, 256
_REGISTRIES = {
    'model': registry.MODELS,
    **dict.fromkeys(('embedder', 'adapter'), registry.EMBEDDERS),
    'backbone': registry.BACKBONES,
    'neck': registry.NECKS,
    **dict.fromkeys(('head', 'heads'), registry.HEADS),
    'loss': registry.LOSSES,
    **dict.fromkeys(('mask', 'test_pipeline'), registry.TRANSFORMS),
}


def find_part(key: str, name: Any) -> Any:
    """The registered class of that name, or None. The part's key says where to look first."""
    tables = [_REGISTRIES.get(key, registry.MODELS), *_REGISTRIES.values()]
    found = (registry.registered_types(table).get(str(name)) for table in tables)
    return next(filter(None, found), None)


def check_stored_config(cfg: Any, path: str | Path) -> None:
    """Refuse a stored config that names anything but registered parts, or an absurd size."""
    pending = [('a value', cfg)]
    while pending:
        key, node = pending.pop()
        if isinstance(node, list | tuple | set):
            pending.extend((key, item) for item in node)
        elif isinstance(node, dict):
            if refused := node.keys() & KEYS_THAT_IMPORT:
                raise FourdetError(f'{path} sets {min(refused)}, which could run code. Refused.')
            if 'type' in node and find_part(key, node['type']) is None:
                raise FourdetError(
                    f'{path} needs {node["type"]!r}, which is not registered. If it is a '
                    "plugin's, name the plugin's module in `imports`."
                )
            pending.extend(node.items())
        elif isinstance(node, Tensor):
            raise FourdetError(f'{path} sets {key} to a tensor, which no config holds.')
        elif isinstance(node, int) and abs(node) > LARGEST_INTEGER and 'seed' not in str(key):
            raise FourdetError(
                f"{path} sets {key} to {node:,}. Integers in a checkpoint's config must not "
                f'exceed {LARGEST_INTEGER:,}.'
            )


class _NoInit(TorchFunctionMode):
    """Skips ``nn.init``. On the meta device it imports torch's compiler, which takes a second."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, '__module__', None) == nn.init.__name__:
            return args[0] if args else kwargs['tensor']
        return func(*args, **kwargs)


def build_on_meta_device(cfg: dict, weights: Mapping[str, Tensor], path: str | Path) -> nn.Module:
    """The model of a stored config, on the meta device, where no size allocates memory."""
    check_stored_config(cfg, path)
    modules_left = _MODULES_PER_TENSOR * len(weights) + _SPARE_MODULES
    builder = threading.get_ident()

    def count(*_: Any) -> None:  # Layers cost time and memory even without their weights.
        nonlocal modules_left
        if threading.get_ident() == builder and (modules_left := modules_left - 1) < 0:
            raise FourdetError(f'It has far more layers than its {len(weights)} tensors can fill.')

    try:
        with register_module_module_registration_hook(count), torch.device('meta'), _NoInit():
            return registry.build_part(registry.MODELS, cfg)
    except Exception as error:  # A constructor may be handed a value of any type.
        raise FourdetError(f'{path} describes a model that cannot be built. {error}') from error
