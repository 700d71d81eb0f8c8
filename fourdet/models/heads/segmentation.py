"""Heads that score every frame, or every point."""

from torch import Tensor, nn

from fourdet.registry import HEADS
from fourdet.structures import Tokens

from .classification import ClassificationHead, MaxPoolHead


@HEADS.register_module()
class FrameHead(MaxPoolHead):
    """``MaxPoolHead`` on each anchor frame: ``[B, L, classes]`` logits."""

    def forward(self, tokens: Tokens) -> Tensor:
        return self.score(tokens.per_frame()[0])


@HEADS.register_module()
class PointHead(ClassificationHead):
    """A linear map of each token of a full grid: ``[B, L, M, classes]`` logits."""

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
