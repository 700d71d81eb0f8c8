"""Heads that give ``[B, classes]`` logits."""

from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS, LOSSES, build_part
from fourdet.structures import Tokens


class ClassificationHead(BaseModule):
    """Its ``forward`` maps tokens to logits, which ``loss`` compares with the labels."""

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
        hidden_channels: The MLP's width. None leaves one linear layer, for a linear probe.
        dropout: Before the last layer.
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
    """Reads the maxima of ``segments`` equal runs of frames side by side, so it sees order."""

    def __init__(self, in_channels: int, segments: int = 3, **kwargs: Any) -> None:
        if segments < 1:
            raise FourdetError(f'model.head.segments must be at least 1, got {segments}.')
        super().__init__(segments * in_channels, **kwargs)
        self.segments = segments

    def forward(self, tokens: Tokens) -> Tensor:
        return self.score(tokens.per_segment(self.segments).flatten(1))


@HEADS.register_module()
class ClassTokenHead(ClassificationHead):
    """Uni4D's fine-tuning head: an MLP on a class token and the maximum over the others."""

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden_channels: int = 256,
        dropout: float = 0.0,
        loss: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(loss, init_cfg)
        self.class_token = nn.Parameter(0.02 * torch.randn(in_channels))
        self.class_position = nn.Parameter(0.02 * torch.randn(in_channels))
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
