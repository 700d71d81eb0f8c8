"""The encoder of P4Transformer's segmentation U-Net."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Level, Tokens

from ..layers import Point4DConv
from ..layers.anchors import check_point_features, check_stages
from .base import Embedder, build_embedder


@EMBEDDERS.register_module()
class UNetEmbedder(Embedder):
    """A U-Net encoder for semantic segmentation, made of stages of point 4D convolutions.

    The last stage gives the tokens. The input and the earlier stages become their ``finer`` levels,
    which ``UNetDecoder`` uses as skip connections.

    Args:
        radius: The tube radius of the first stage. It doubles with each stage.
        widths: For each stage, the widths of its layers.
        spatial_strides: For each stage, the factor by which it reduces the number of points.
        temporal_kernels: For each stage, the odd number of frames in a tube.
        num_neighbors: The number of points K that a tube takes from each of its frames.
        point_features: The number F of channels that each point has besides x, y and z.
        adapter: The config of an optional ``GATSEmbedder``, which builds its own tubes around the
            last stage's anchors. Its features are added to that stage's, and the backbone receives
            its times and keys.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.

    Examples:
        >>> embedder = UNetEmbedder(
        ...     radius=0.2, widths=[[16], [32]], spatial_strides=[4, 4], temporal_kernels=[1, 3]
        ... )

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    point_features: int

    def __init__(
        self,
        radius: float,
        widths: Sequence[Sequence[int]],
        spatial_strides: Sequence[int],
        temporal_kernels: Sequence[int],
        num_neighbors: int = 32,
        point_features: int = 0,
        adapter: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        check_stages(
            widths=widths, spatial_strides=spatial_strides, temporal_kernels=temporal_kernels
        )
        *inputs, self.channels = [point_features, *(stage[-1] for stage in widths)]
        self.point_features, self.radius = point_features, radius
        stages = enumerate(zip(inputs, widths, spatial_strides, temporal_kernels, strict=True))
        self.stages = nn.ModuleList(
            Point4DConv(narrow, layers, radius * 2**depth, num_neighbors, stride, kernel)
            for depth, (narrow, layers, stride, kernel) in stages
        )
        self.adapter: Any = None
        self.offers = {'skip_channels': inputs}
        if adapter:
            tubes = {'radius': radius * 2 ** (len(widths) - 1), 'num_neighbors': num_neighbors}
            fixed = {'channels': self.channels, 'temporal_stride': 1, 'position': False}
            self.adapter = build_embedder({**tubes, **adapter, **fixed})
            self.offers = {**self.offers, **self.adapter.offers}
            self.frame_interval = self.adapter.frame_interval

    def forward(self, clip: Clip) -> Tokens:
        """Turn a clip into the last stage's tokens, with the earlier levels as ``finer``."""
        check_point_features(clip.features, self.point_features)
        levels = [Level(clip.points, clip.features)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        *finer, last = levels
        assert last.features is not None
        tokens = Tokens.from_grid(last.features, last.xyz)  # Each stage already ends in a ReLU.
        if self.adapter is not None:
            adapted = self.adapter.embed(Clip(finer[-1].xyz, clip.timestamps), last.xyz, None)
            tokens = adapted.replace(features=tokens.features + adapted.features)
        return tokens.replace(finer=tuple(finer))
