"""Loads pre-trained weights. A mismatch is an error here, whereas MMEngine would only warn."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from mmengine.logging import print_log
from torch import Tensor, nn

from fourdet.checkpoint import (
    Checkpoint,
    load_weights,
    mismatches,
    read_checkpoint,
    require_fit,
    to_builtins,
)
from fourdet.checks.model_fit import class_difference
from fourdet.registry import WEIGHT_INITIALIZERS

from .inheritance import ONLY_FOR_TRAINING

# The outlier filter does not affect clean points, so fine-tuning may change these without warning.
_FILTER = ('min_neighbors', 'outlier_radius')


def changed_settings(stored: Any, wanted: Any, part: str, fine_tuning: bool = False) -> list[str]:
    """List the arguments of a part that differ between two model configs.

    Arguments that affect only training are ignored. The others may change what the model computes
    even if all its weights keep their shapes.
    """
    old, new = (to_builtins(cfg or {}).get(part) for cfg in (stored, wanted))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return []
    changes = []
    for key in sorted(old.keys() & new.keys()):
        if ONLY_FOR_TRAINING.search(key) or (fine_tuning and key in _FILTER):
            continue
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            changes += changed_settings(old, new, key)
        elif isinstance(old[key], Tensor) or old[key] != new[key]:
            changes.append(f'{key} is {old[key]!r} in the file and {new[key]!r} in the config')
    return [f'{part}.{change}' for change in changes]


def load_pretrained(
    model: nn.Module, checkpoint: Checkpoint, path: str, classes: Sequence[str] | None
) -> None:
    """Load the whole encoder, and every other part that fits completely. Log what was loaded."""
    weights = checkpoint.weights
    parts = {name: part for name, part in model.named_children() if part.state_dict()}
    unfit = {name: mismatches(part, weights, f'{name}.') for name, part in parts.items()}
    required = getattr(model, 'encoder_parts', parts)
    require_fit([entry for name in required for entry in unfit.get(name, ())], path)

    loaded = {name: part for name, part in parts.items() if not unfit[name]}
    if 'head' in loaded and (other := class_difference(checkpoint.spec.classes, classes)):
        del loaded['head']
        message = (
            f'{path} and the dataset have different classes: {other}. The head starts from random '
            'weights.'
        )
        print_log(message, 'current', logging.WARNING)
    for name, part in loaded.items():
        load_weights(part, weights, path, f'{name}.')
    if 'momentum_encoder' in parts.keys() - loaded.keys():
        model.get_submodule('momentum_encoder').update(model.backbone, 0.0)  # type: ignore[operator]

    counts = [f'{name} (all {len(part.state_dict())} tensors)' for name, part in loaded.items()]
    fresh = [name for name in parts if name not in loaded]
    unused = sorted({key.split('.')[0] for key in weights} - loaded.keys())
    print_log(
        f'Loaded from {path}: {", ".join(counts)}. Not loaded: {", ".join(fresh) or "nothing"}. '
        f'Unused in the file: {", ".join(unused) or "nothing"}.',
        'current',
    )


def pretrained_files(model: nn.Module) -> Iterator[str]:
    """Yield the checkpoints that are named in any ``init_cfg`` within the model."""
    for module in model.modules():
        entries = vars(module).get('init_cfg') or []
        for entry in [entries] if isinstance(entries, dict) else entries:
            if entry.get('type') == 'Pretrained':
                yield entry['checkpoint']


def forget_pretrained(model: nn.Module) -> None:
    """Remove the ``Pretrained`` entries from every ``init_cfg`` within the model."""
    for module in model.modules():
        if entries := vars(module).get('init_cfg'):
            entries = [entries] if isinstance(entries, dict) else entries
            vars(module)['init_cfg'] = [e for e in entries if e.get('type') != 'Pretrained']


@WEIGHT_INITIALIZERS.register_module(name='Pretrained')
class StrictPretrainedInit:
    """The ``Pretrained`` initialiser. It loads one part from a checkpoint, and refuses mismatches.

    Args:
        checkpoint: A file, a work directory, an http(s) URL, or the name of shipped weights.
        prefix: The part's name in that checkpoint.
        map_location: Ignored. The weights are loaded onto the part's device.

    Example:
        >>> init_cfg = dict(type='Pretrained', checkpoint='uni4d_msr', prefix='backbone.')
    """

    def __init__(
        self, checkpoint: str, prefix: str | None = None, map_location: Any = None
    ) -> None:
        self.checkpoint = checkpoint
        self.prefix = prefix.rstrip('.') + '.' if prefix else ''

    def __call__(self, module: nn.Module) -> None:
        weights = read_checkpoint(self.checkpoint).weights
        load_weights(module, weights, self.checkpoint, self.prefix)
        count = len(module.state_dict())
        print_log(f'Loaded from {self.checkpoint}: {self.prefix}* (all {count} tensors)', 'current')
