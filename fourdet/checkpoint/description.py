"""Writes out every argument of a model and its test pipeline, for a checkpoint to store.

A later change of a default then changes no stored model.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from fourdet import registry
from fourdet.ops import fit_planes
from fourdet.spec.arguments import KEYS_THAT_IMPORT, defaults_of
from fourdet.spec.model import ModelSpec

from .format import to_builtins
from .stored_config import find_part


def describe_model(
    model: Any, test_pipeline: Any, classes: Sequence[str] | None, built: nn.Module | None = None
) -> ModelSpec:
    """Make the spec that lets a checkpoint be used without its config file.

    Args:
        model, test_pipeline: Their configs.
        classes: The names of the labels.
        built: The model, if it has been built already.
    """
    if built is None and model is not None:
        with torch.device('meta'):
            built = registry.build_part(registry.MODELS, model)
    return ModelSpec(
        model=with_all_arguments(model, 'model', built),
        pipeline=with_all_arguments(test_pipeline, 'test_pipeline') or [],
        classes=to_builtins(classes) or [],
    )


def with_all_arguments(cfg: Any, key: str, built: Any = None) -> Any:
    """Return a config in plain values, with the current default of every argument that it omits.

    Args:
        key: The config's key, such as ``'model'``.
        built: The part that was built from the config. It shows which arguments one part passed to
            another, such as widths. Those are not stored, because they follow from the others.
    """
    return _complete(to_builtins(cfg, without=KEYS_THAT_IMPORT), key, built)


def _complete(cfg: Any, key: str, built: Any) -> Any:
    if isinstance(cfg, list):
        return [_complete(item, key, _built_child(built, key, item)) for item in cfg]
    given = getattr(built, 'built_from', {})
    if key == 'loss' and given and isinstance(cfg, dict | None):  # The head chose the loss's type.
        cfg = {'type': to_builtins(given['type']), **(cfg or {})}
    if not isinstance(cfg, dict):
        return cfg
    if 'type' not in cfg:  # A dict of parts by name, such as the pretext heads.
        return {k: _complete(item, key, _built_child(built, k, item)) for k, item in cfg.items()}
    defaults = defaults_of(find_part(key, cfg['type']))
    cfg = cfg | {k: value for k, value in defaults.items() if k not in cfg and k not in given}
    if isinstance(getattr(built, 'planes', None), Mapping) and cfg.get('planes'):
        cfg['planes'] = defaults_of(fit_planes) | cfg['planes']
    return {k: _complete(item, k, _built_child(built, k, item)) for k, item in cfg.items()}


def _built_child(parent: Any, key: str, cfg: Any) -> Any:
    """Find the submodule that was built from one of a part's arguments, by name or by class."""
    if not isinstance(parent, nn.Module):
        return None
    named = parent._modules.get(key)
    if not (isinstance(cfg, dict) and 'type' in cfg):
        return parent if named is None and isinstance(cfg, list) else named
    kind = find_part(key, cfg['type'])
    return next((child for child in (named, *parent.modules()) if type(child) is kind), None)
