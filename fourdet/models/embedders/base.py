"""The interface that every embedder provides."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

from mmengine.model import BaseModule
from torch import Tensor

from fourdet.registry import EMBEDDERS, build_part
from fourdet.structures import Clip, Tokens

from ..layers.anchors import check_point_features, check_robustness, without_outliers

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
        local_tokens: Whether each token describes only the surroundings of its anchor. Masked
            pre-training needs this, because the visible tokens must not reveal the hidden ones.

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
    local_tokens: bool = True


class FilteringEmbedder(Embedder):
    """The base class of embedders that share ``Point4DEmbedder``'s handling of real recordings.

    Args:
        radius: The radius of the first layer's balls.
        point_features: The number F of channels that each point has besides x, y and z.
        empty_ball: What a ball without any point takes from its frame: the ``'nearest'`` point, or
            the ``'first'`` point however far away it is, as in the authors' code.
        min_neighbors: A point with fewer neighbours than this in its frame is an outlier, and is
            not used. With 0, all points are used, as in the papers.
        outlier_radius: The distance within which those neighbours are counted, as a multiple of
            ``radius``.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.

    Examples:
        >>> embedder = FilteringEmbedder(radius=0.5)
        >>> embedder.filtered(Clip(torch.rand(2, 8, 64, 3))).points.shape
        torch.Size([2, 8, 64, 3])
    """

    point_features: int
    radius: float

    def __init__(
        self,
        radius: float,
        point_features: int = 0,
        empty_ball: Literal['first', 'nearest'] = 'nearest',
        min_neighbors: int = 2,
        outlier_radius: float = 0.5,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        check_robustness(empty_ball, min_neighbors, outlier_radius)
        self.radius, self.point_features, self.empty_ball = radius, point_features, empty_ball
        self.min_neighbors, self.outlier_radius = min_neighbors, outlier_radius

    def filtered(self, clip: Clip) -> Clip:
        """Check the number of the clip's channels, and replace its outliers."""
        check_point_features(clip.features, self.point_features)
        if not self.min_neighbors:
            return clip
        return without_outliers(clip, self.outlier_radius * self.radius, self.min_neighbors)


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
