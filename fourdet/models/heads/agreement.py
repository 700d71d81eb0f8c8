"""Contrastive learning between views of a video, following SimCLR (Chen et al., 2020)."""

from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS
from fourdet.structures import IGNORE_LABEL, PretextBatch, Tokens

from .pretext import PretextHead


@HEADS.register_module()
class AgreementHead(PretextHead):
    """A contrastive head that pulls views of the same video together and pushes others apart.

    The encoder learns to ignore whatever the training pipeline varies between views. The training
    dataset must have ``views=2`` or more. With ``ClusterHook``, videos in the same cluster also
    count as positives.

    Args:
        encoder_channels: The width of the encoder's output. The model passes it in.
        hidden_channels: The hidden width of the projection MLP. With None there is no projection,
            so the loss acts directly on the pooled features, like those that ``embed`` returns.
        segments: Split each clip into this many consecutive parts, pool each, and concatenate them.
            With more than one, the features reflect the order of events.
        use_labels: Also count videos of the same class as positives (supervised contrastive
            learning). An unlabelled video is not matched by class.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = AgreementHead(64, segments=3, loss=dict(temperature=0.2))

    Paper:
        Chen et al., 2020. A Simple Framework for Contrastive Learning of Visual Representations.
        https://arxiv.org/abs/2002.05709

        Khosla et al., 2020. Supervised Contrastive Learning.
        https://arxiv.org/abs/2004.11362
    """

    default_loss = 'AgreementLoss'
    needs_views = compares_clips = True

    def __init__(
        self,
        encoder_channels: int,
        hidden_channels: int | None = 256,
        segments: int = 1,
        use_labels: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if segments < 1:
            raise FourdetError(f"AgreementHead's segments must be at least 1, got {segments}.")
        self.segments, self.needs_labels = segments, use_labels
        self.reads_coarse = True
        self.projection = nn.Sequential()
        if hidden_channels:
            self.projection = nn.Sequential(
                nn.Linear(segments * encoder_channels, hidden_channels),
                nn.BatchNorm1d(hidden_channels),
                nn.ReLU(),
                nn.Linear(hidden_channels, encoder_channels),
            )

    def pool(self, tokens: Tokens) -> Tensor:
        """Pool each clip to ``[B, segments * C]`` features."""
        return tokens.per_segment(self.segments).flatten(1)

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the contrastive loss over all views of the batch's videos."""
        views = (batch.encoded, *batch.other_views)
        if len(views) < 2:
            raise FourdetError(
                'AgreementHead needs at least two views of each video. Set '
                'train_dataloader.dataset.views=2.'
            )
        pooled = torch.cat([self.pool(view) for view in views])
        alike = torch.eye(len(pooled) // len(views), dtype=torch.bool, device=pooled.device)
        for kinds in (batch.clusters, batch.labels if self.needs_labels else None):
            if kinds is not None:
                alike |= (kinds[:, None] == kinds) & (kinds != IGNORE_LABEL)
        return self.loss(self.projection(pooled), alike.repeat(len(views), len(views)))
