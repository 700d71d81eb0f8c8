"""Builds the optimiser's parameter groups, with layer-wise learning rate decay."""

import logging
from typing import Any

import mmengine.optim
from mmengine.logging import MMLogger
from mmengine.model import is_model_wrapper
from torch import nn

from fourdet.config.options import PARAMWISE_KEYS
from fourdet.errors import FourdetError
from fourdet.registry import OPTIM_WRAPPER_CONSTRUCTORS


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class DefaultOptimWrapperConstructor(mmengine.optim.DefaultOptimWrapperConstructor):
    """MMEngine's constructor, extended with layer-wise learning rate decay (Clark et al., 2020).

    Each layer's learning rate is ``layer_decay_rate`` times that of the layer above it.
    :func:`layers_below_top` defines the layers. The other multipliers in ``paramwise_cfg`` apply
    as well.

    Example:
        >>> optim_wrapper = dict(paramwise_cfg=dict(layer_decay_rate=0.75))
    """

    def __call__(self, model: nn.Module) -> Any:
        logger, rate = MMLogger.get_current_instance(), self.paramwise_cfg.get('layer_decay_rate')
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate <= 1):
            raise FourdetError(f'layer_decay_rate must be above 0 and at most 1, got {rate!r}.')
        for key in sorted(self.paramwise_cfg.keys() - PARAMWISE_KEYS):
            logger.warning(f'optim_wrapper.paramwise_cfg.{key} is not a known key, and is ignored.')
        logger.addFilter(_is_not_about_one_parameter)
        try:
            wrapper = super().__call__(model)
        finally:
            logger.removeFilter(_is_not_about_one_parameter)
        if rate is not None:
            bare: Any = model.module if is_model_wrapper(model) else model
            depths = layers_below_top(bare)
            for group in wrapper.optimizer.param_groups:  # Each group has a single parameter.
                group['lr'] *= rate ** depths.get(group['params'][0], 0)
            lowest = rate ** max(depths.values(), default=0)
            logger.info(f'Layer decay: the first layer gets {lowest:.3g} times the learning rate.')
        return wrapper


def _is_not_about_one_parameter(record: logging.LogRecord) -> bool:
    return not any(words in str(record.msg) for words in ('options --', 'requires_grad='))


def layers_below_top(model: nn.Module) -> dict[nn.Parameter, int]:
    """For each weight of the encoder, count how many layers it lies below the neck and the head.

    The embedder is the first layer, and each block of the backbone is another. The backbone's other
    weights belong to the layer before them, or to the head if they come after the last block.
    """
    backbone = model.get_submodule('backbone')
    blocks = _blocks(backbone) or [backbone]
    in_block = {w: len(blocks) - n for n, block in enumerate(blocks) for w in block.parameters()}
    depth = len(blocks) + 1
    depths = dict.fromkeys(model.get_submodule('embedder').parameters(), depth)
    for weight in backbone.parameters():
        depth = in_block.get(weight, depth)
        depths[weight] = 0 if depth == 1 and weight not in in_block else depth
    return depths


def _blocks(module: nn.Module) -> list[nn.Module]:
    """List the entries of a module's outermost ``ModuleList`` or ``Sequential`` with weights."""
    if isinstance(module, nn.ModuleList | nn.Sequential):
        return [block for block in module if list(block.parameters())]
    return [block for child in module.children() for block in _blocks(child)]
