"""Heads that give ``[B, classes]`` logits."""

from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS, LOSSES, build_part
from fourdet.structures import Tokens


class ClassificationHead(BaseModule):
    """The base of supervised heads. ``forward`` maps tokens to logits, and ``loss`` scores them.

    Args:
        loss: The loss's config. Its ``type`` defaults to ``CrossEntropyLoss``.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> class MeanHead(ClassificationHead):
        ...     def __init__(self, in_channels, num_classes, **kwargs):
        ...         super().__init__(**kwargs)
        ...         self.logits = torch.nn.Linear(in_channels, num_classes)
        ...
        ...     def forward(self, tokens):
        ...         return self.logits(tokens.features.mean(dim=1))
    """

    def __init__(self, loss: dict | None = None, init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        self.loss = build_part(LOSSES, {'type': 'CrossEntropyLoss', **(loss or {})})

    def prepare(self, tokens: Tokens) -> Tokens:
        """Add what the head needs to the tokens, before the backbone sees them."""
        return tokens


@HEADS.register_module()
class MaxPoolHead(ClassificationHead):
    """P4Transformer's head: the maximum over the tokens, LayerNorm, then an MLP.

    Args:
        in_channels: The width C of the tokens. The model passes it in.
        num_classes: The number of classes.
        hidden_channels: The MLP's width. None leaves one linear layer, for a linear probe.
        dropout: The dropout rate before the last layer.
        loss: The loss's config. Its ``type`` defaults to ``CrossEntropyLoss``.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> MaxPoolHead(32, num_classes=5)(tokens).shape
        torch.Size([2, 5])

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int | None = None,
        dropout: float = 0.0,
        loss: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(loss, init_cfg)
        self.norm = nn.LayerNorm(in_channels)
        self.hidden = nn.Sequential()
        if hidden_channels:
            self.hidden.extend([nn.Linear(in_channels, hidden_channels), nn.GELU()])
        self.dropout = nn.Dropout(dropout)
        self.logits = nn.Linear(hidden_channels or in_channels, num_classes)

    def forward(self, tokens: Tokens) -> Tensor:
        return self.score(tokens.pool())

    def score(self, features: Tensor) -> Tensor:
        """``[..., C]`` to ``[..., classes]``."""
        return self.logits(self.dropout(self.hidden(self.norm(features))))


@HEADS.register_module()
class SegmentPoolHead(MaxPoolHead):
    """Max-pools runs of frames and concatenates them, so that the classifier sees their order.

    Args:
        in_channels: The width C of the tokens. The model passes it in.
        segments: How many equal runs of frames are pooled apart.
        kwargs: The other arguments of :class:`MaxPoolHead`.

    Example:
        >>> head = SegmentPoolHead(32, segments=3, num_classes=5)
    """

    def __init__(self, in_channels: int, segments: int = 3, **kwargs: Any) -> None:
        if segments < 1:
            raise FourdetError(f'model.head.segments must be at least 1, got {segments}.')
        super().__init__(segments * in_channels, **kwargs)
        self.segments = segments

    def forward(self, tokens: Tokens) -> Tensor:
        return self.score(tokens.per_segment(self.segments).flatten(1))


@HEADS.register_module()
class ClassTokenHead(ClassificationHead):
    """Uni4D's fine-tuning head: an MLP on a class token and the maximum over the others.

    Args:
        in_channels: The width C of the tokens. The model passes it in.
        num_classes: The number of classes.
        hidden_channels: The width of the MLP's two hidden layers.
        dropout: The dropout rate after each of them.
        loss: The loss's config. Its ``type`` defaults to ``CrossEntropyLoss``.
        init_cfg: As in MMEngine's ``BaseModule``.
        token_channels: The class token's width before the backbone. The model passes it in.

    Example:
        >>> head = ClassTokenHead(32, num_classes=5, dropout=0.5)

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 256,
        dropout: float = 0.0,
        loss: dict | None = None,
        init_cfg: dict | None = None,
        token_channels: int | None = None,
    ) -> None:
        super().__init__(loss, init_cfg)
        self.class_token = nn.Parameter(0.02 * torch.randn(token_channels or in_channels))
        self.class_position = nn.Parameter(0.02 * torch.randn(token_channels or in_channels))
        self.hidden = nn.Sequential()
        for width in (2 * in_channels, hidden_channels):
            linear, norm = nn.Linear(width, hidden_channels), nn.BatchNorm1d(hidden_channels)
            self.hidden.extend([linear, norm, nn.ReLU(), nn.Dropout(dropout)])
        self.logits = nn.Linear(hidden_channels, num_classes)

    def prepare(self, tokens: Tokens) -> Tokens:
        class_token = self.class_token + self.class_position
        return tokens.replace(class_token=class_token.expand(len(tokens.features), -1))

    def forward(self, tokens: Tokens) -> Tensor:
        assert tokens.class_token is not None
        if self.training and len(tokens.features) < 2:
            raise FourdetError(
                "ClassTokenHead's BatchNorm needs two clips in each process's batch. "
                'Raise train_dataloader.batch_size.'
            )
        return self.logits(self.hidden(torch.cat([tokens.class_token, tokens.pool()], dim=1)))


@HEADS.register_module()
class FrameHead(MaxPoolHead):
    """:class:`MaxPoolHead`, with its arguments, on each anchor frame: ``[B, L, classes]`` logits.

    Example:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> FrameHead(32, num_classes=5)(tokens).shape
        torch.Size([2, 4, 5])
    """

    def forward(self, tokens: Tokens) -> Tensor:
        return self.score(tokens.per_frame()[0])


@HEADS.register_module()
class PointHead(ClassificationHead):
    """A linear map of each token of a full grid: ``[B, L, M, classes]`` logits.

    Args:
        in_channels: The width C of the tokens. The model passes it in.
        num_classes: The number of classes.
        loss: The loss's config. Its ``type`` defaults to ``CrossEntropyLoss``.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> PointHead(32, num_classes=5)(tokens).shape
        torch.Size([2, 4, 8, 5])
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        loss: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(loss, init_cfg)
        self.logits = nn.Linear(in_channels, num_classes)

    def forward(self, tokens: Tokens) -> Tensor:
        return self.logits(tokens.features).unflatten(1, tokens.grid)
