"""Checks a config that came out of a file, before anything is built from it."""

from pathlib import Path
from typing import Any

from fourdet import registry
from fourdet.errors import FourdetError
from fourdet.spec.arguments import KEYS_THAT_IMPORT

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
    """Refuse a stored config that names anything but registered parts."""
    pending = [('model', cfg)]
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


def build_stored_model(cfg: dict, path: str | Path) -> Any:
    """Check a model's config that came from the file at ``path``, and build it."""
    check_stored_config(cfg, path)
    try:
        return registry.build_part(registry.MODELS, cfg)
    except Exception as error:  # A constructor may be handed a value of any type.
        raise FourdetError(f'{path} describes a model that cannot be built. {error}') from error
