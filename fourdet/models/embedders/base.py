"""The interface that every embedder provides."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from mmengine.model import BaseModule
from torch import Tensor

from fourdet.registry import EMBEDDERS, build_part
from fourdet.structures import Tokens

TokenMask = Callable[[Tokens], tuple[Tensor, Tensor]]


class Embedder(BaseModule):
    """The base class of embedders, whose ``forward`` maps a ``Clip`` to a full grid of ``Tokens``.

    A subclass must set ``channels``. The other attributes are optional.

    Attributes:
        channels: The token width C.
        point_features: The number F of channels that it expects each point to have besides x, y and
            z.
        radius: Its smallest tube radius. The data checks compare it with the scale of the data.
        tube_shape: The number of frames W and neighbours K of its tubes, if it makes tubes.
        temporal_stride: The number of frames from one anchor frame to the next.
        frame_interval: The expected time between frames in seconds, if it uses timestamps.
        offers: Extra arguments for the backbone and the neck. Each receives those that its
            constructor names.
        takes_mask: Whether ``forward`` accepts a mask as its second argument, and then returns only
            the visible tokens.

    Examples:
        >>> class CentroidEmbedder(Embedder):
        ...     channels = 3
        ...
        ...     def forward(self, clip):
        ...         centroids = clip.points.mean(dim=2, keepdim=True)
        ...         return Tokens.from_grid(centroids, centroids)
    """

    channels: int
    point_features: int | None = None
    radius: float | None = None
    tube_shape: tuple[int, int] | None = None
    temporal_stride: int | None = None
    frame_interval: float | None = None
    offers: Mapping[str, Any] = {}
    takes_mask: bool = False


def build_embedder(cfg: Mapping[str, Any]) -> Embedder:
    """Build an embedder from its config, giving it defaults for missing ``Embedder`` attributes."""
    embedder = build_part(EMBEDDERS, cfg)
    for name in Embedder.__annotations__.keys() & vars(Embedder).keys():
        if not hasattr(embedder, name):
            setattr(embedder, name, getattr(Embedder, name))
    return embedder


def anchor_stride(embedder: Embedder, frames: int, anchor_frames: int) -> int:
    """Return the number of frames from one anchor frame to the next.

    Args:
        embedder: The embedder. Its ``temporal_stride`` is used if it fits the two counts.
        frames: The number of frames T in the clip.
        anchor_frames: The number of anchor frames L that the clip was reduced to.
    """
    stride = embedder.temporal_stride
    if stride and math.ceil(frames / stride) == anchor_frames:
        return stride
    return math.ceil(frames / anchor_frames)
