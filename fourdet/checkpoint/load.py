"""Builds a model from its checkpoint alone, without a config file."""

from collections.abc import Sequence
from pathlib import Path

import torch

from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.ops.devices import usable_device
from fourdet.spec.model import import_plugins

from .format import Checkpoint, read_checkpoint
from .stored_config import build_stored_model
from .weights import load_weights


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


def model_of(checkpoint: Checkpoint, path: str | Path) -> ClipModel:
    """Build the checkpoint's model in eval mode. Errors name ``path`` as its file."""
    if checkpoint.spec.model is None:
        raise FourdetError(f'{path} does not describe its model. Load it with a config.')
    model = build_stored_model(checkpoint.spec.model, path)
    load_weights(model, checkpoint.weights, path)
    model.classes = checkpoint.spec.classes or None
    return model.eval()
