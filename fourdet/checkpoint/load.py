"""A model from its checkpoint alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.ops.devices import usable_device
from fourdet.registry import MODELS, build_part
from fourdet.runtime.backends import import_plugins

from .format import read_checkpoint
from .stored_config import build_on_meta_device
from .weights import load_weights, mismatches, require_fit


def init_model(
    checkpoint: str | Path, device: str | torch.device = 'cpu', imports: Sequence[str] = ()
) -> ClipModel:
    """Build the checkpoint's model in eval mode, with its class names in ``model.classes``.

    Args:
        checkpoint: A file, a work directory, an http(s) URL, or the name of shipped weights, such
            as ``'msr'``.
        device: Where to put the model.
        imports: The modules of any plugins that the model uses. A checkpoint imports nothing.
    """
    import_plugins(imports)
    return model_of(read_checkpoint(checkpoint), checkpoint).to(usable_device(device))


def model_of(stored: Mapping[str, Any], path: str | Path) -> ClipModel:
    """The model of a checkpoint that was read from ``path``, in eval mode."""
    cfg, weights = stored['meta'].get('model'), stored['state_dict']
    if not isinstance(cfg, dict):
        raise FourdetError(f'{path} does not describe its model. Load it with a config.')
    require_fit(mismatches(build_on_meta_device(cfg, weights, path), weights), path)
    model = build_part(MODELS, cfg)
    load_weights(model, weights, path)
    model.classes = stored['meta'].get('classes')
    return model.eval()
