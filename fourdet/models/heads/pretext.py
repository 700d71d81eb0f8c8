"""What a pre-training head is."""

from mmengine.model import BaseModule
from torch import Tensor

from fourdet.registry import HEADS, LOSSES, build_part
from fourdet.structures import PretextBatch


class PretextHead(BaseModule):
    """The base of pre-training heads. ``forward`` maps a ``PretextBatch`` to a scalar loss.

    A subclass's constructor is handed those of these that it names: ``in_channels`` (the
    neck's width), ``encoder_channels``, ``tube_shape`` (a tube's frames and neighbours) and
    ``two_levels`` (whether the backbone adds a coarse level).

    Args:
        loss: The config of ``self.loss``. Its ``type`` defaults to :attr:`default_loss`.
        query: The decoder query that the head reads, if any. Heads may share one.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> class NormHead(PretextHead):
        ...     def forward(self, batch):
        ...         return batch.encoded.features.square().mean()
    """

    default_loss: str | None = None
    needs_target = False
    """Whether the head reads the output of the EMA teacher (the momentum encoder)."""
    reads_coarse = False
    """Whether the head reads the online encoder's coarse level."""
    needs_views = False
    """Whether the head reads the encoded ``other_views`` of the clips."""
    compares_clips = False
    """Whether the head's negatives are the batch's other clips, so that a batch is never split."""
    needs_labels = False
    """Whether the head reads the clips' classes. Pre-training is then not label-free."""

    def __init__(
        self, loss: dict | None = None, query: str | None = None, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.query = query
        if loss or self.default_loss:
            self.loss = build_part(LOSSES, {'type': self.default_loss, **(loss or {})})

    def diagnose(self, batch: PretextBatch, loss: Tensor) -> dict[str, Tensor]:
        """Further scalars to log. None may have ``loss`` in its name."""
        return {}


@HEADS.register_module()
class TokenSpreadHead(PretextHead):
    """Penalises the mean cosine between a clip's encoded tokens. It has no weights.

    Losses on pooled features leave all tokens with one large common part. This head lowers the
    logged token cosine directly, so with it a low cosine is no evidence of learning.

    Example:
        >>> head = TokenSpreadHead(loss=dict(weight=1.0))
    """

    default_loss = 'TokenCosineLoss'

    def forward(self, batch: PretextBatch) -> Tensor:
        return self.loss(batch.encoded.features)
