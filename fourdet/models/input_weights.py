"""Adapts trained weights to data whose point channels are reordered or include new ones."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from .embedders import (
    Mamba4DEmbedder,
    MotionPointNetEmbedder,
    Point4DEmbedder,
    PSTNetEmbedder,
    ScanEmbedder,
    UNetEmbedder,
)
from .embedders.gats_branches import GaussianBranch
from .necks import UNetDecoder

_OFFSETS = 4  # The columns dx, dy, dz and dt come before a point's channels.


def with_other_channels(
    model: nn.Module, weights: Mapping[str, Tensor], sources: Sequence[int | None]
) -> dict[str, Tensor] | None:
    """Rearrange the input weights of a trained model for a different list of point channels.

    A new channel gets zero weights, so at first the encoder computes the same as before. The
    exception is a ``UNetEmbedder`` that was trained without channels: it gains a new layer with
    random weights.

    Args:
        model: The model that will load the weights.
        weights: The trained state dict.
        sources: For each of the model's channels, its index among the trained channels, or None if
            it is new.

    Returns:
        The adapted state dict, or None if the embedder is a plugin whose weights we cannot
            interpret.
    """
    weights, trained = dict(weights), sum(source is not None for source in sources)

    def rearranged(weight: Tensor, axis: int) -> Tensor:
        """Rearrange the point channels, which are the last entries along ``axis``."""
        others, old = weight.split([weight.shape[axis] - trained, trained], axis)
        zeros = weight.new_zeros(weight.narrow(axis, 0, 1).shape)
        new = [zeros if source is None else old.narrow(axis, source, 1) for source in sources]
        return torch.cat([others, *new], axis)

    embedder, own = model.get_submodule('embedder'), model.state_dict()
    if isinstance(embedder, Point4DEmbedder):
        keys = ['embedder.offset.weight']
    elif isinstance(embedder, UNetEmbedder):
        keys = ['embedder.stages.0.feature.0.weight']
        if not trained:  # The trained model had no feature layer, so keep the new random one.
            weights |= {k: v for k, v in own.items() if k.startswith('embedder.stages.0.feature.')}
            keys = []
    elif isinstance(embedder, ScanEmbedder):
        keys = ['embedder.stages.0.offset.weight', 'embedder.stages.0.mix.0.linear.weight']
    elif isinstance(embedder, PSTNetEmbedder):
        keys = ['embedder.stages.0.offset.weight']
    elif isinstance(embedder, MotionPointNetEmbedder):
        keys = ['embedder.stages.0.linears.0.weight']
    elif isinstance(embedder, Mamba4DEmbedder):
        keys = ['embedder.point_mlp.0.weight']
    else:
        return None
    if isinstance(neck := getattr(model, 'neck', None), UNetDecoder):
        keys.append(f'neck.steps.{len(neck.steps) - 1}.mlp.0.weight')
    weights |= {key: rearranged(weights[key], 1) for key in keys if key in weights}

    key = 'embedder.gaussian.convolution.0.weight'
    if isinstance(getattr(embedder, 'gaussian', None), GaussianBranch) and key in weights:
        # For each sigma, this layer reads every column of an offset and its products with all
        # columns, so the channels occur along two axes.
        products = weights[key].unflatten(1, (-1, _OFFSETS + trained, 1 + _OFFSETS + trained))
        weights[key] = rearranged(rearranged(products, 2), 3).flatten(1)
    return weights
