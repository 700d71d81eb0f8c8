"""A model from its checkpoint alone."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from fourdet.checkpoint import (
    load_weights,
    mismatches,
    outline_model,
    read_checkpoint,
    require_fit,
)
from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.registry import MODELS, build_part


def init_model(
    checkpoint: str | Path, device: str | torch.device = 'cpu', imports: Sequence[str] = ()
) -> ClipModel:
    """Build the checkpoint's model in eval mode, with its class names in ``model.classes``.

    Args:
        checkpoint: A file, an http(s) URL, or the name of shipped weights, such as ``'msr'``.
        device: Where to put the model.
        imports: The modules of any plugins that the model uses. A checkpoint imports nothing.
    """
    if imports and os.getcwd() not in sys.path:  # The command line does not look there by itself.
        sys.path.append(os.getcwd())
    for module in [imports] if isinstance(imports, str) else imports:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise FourdetError(f'Cannot import the plugin {module}: {error}.') from error
    stored = read_checkpoint(checkpoint)
    cfg, weights = stored['meta'].get('model'), stored['state_dict']
    if not isinstance(cfg, dict):
        raise FourdetError(f'{checkpoint} does not describe its model. Load it with a config.')
    require_fit(mismatches(outline_model(cfg, weights, checkpoint), weights), checkpoint)
    model = build_part(MODELS, cfg)
    load_weights(model, weights, checkpoint)
    model.classes = stored['meta'].get('classes')
    return model.to(device).eval()
