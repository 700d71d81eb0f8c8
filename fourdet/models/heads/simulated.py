"""Pretext tasks whose answers only a simulator knows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS
from fourdet.simulation import JOINTS
from fourdet.structures import PretextBatch

from .agreement import AgreementHead
from .pretext import PretextHead

_HANDS = slice(JOINTS.index('left hand'), JOINTS.index('right hand') + 1)


def _simulated_field(batch: PretextBatch, field: str, head: nn.Module) -> list[Any]:
    """Each clip's value of a field that ``SimulatedPeople`` gives."""
    if not batch.samples or any(field not in sample for sample in batch.samples):
        raise FourdetError(
            f"{type(head).__name__} learns from each clip's {field}, which only SimulatedPeople "
            'gives. For other data, set that head to None in model.heads.'
        )
    return [sample.get(field) for sample in batch.samples]


@HEADS.register_module()
class JointsHead(PretextHead):
    """From each frame's features, predict the performer's joints in their own coordinates.

    Args:
        encoder_channels: The encoder's width. The model passes it in.
        weight: A factor on the loss, which is the mean distance in metres.
        hand_weight: A hand counts as this many other joints.
        kwargs: The other arguments of :class:`PretextHead`.

    Example:
        >>> head = JointsHead(64, weight=4.0)
    """

    reads_coarse = True

    def __init__(
        self, encoder_channels: int, weight: float = 4.0, hand_weight: float = 4.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.hand_weight = weight, hand_weight
        self.joints = nn.Sequential(
            nn.Linear(encoder_channels, encoder_channels),
            nn.GELU(),
            nn.Linear(encoder_channels, 3 * len(JOINTS)),
        )

    def forward(self, batch: PretextBatch) -> Tensor:
        frames, present = batch.encoded.per_frame()
        joints = torch.stack(_simulated_field(batch, 'gt_joints', self)).to(
            frames.device, non_blocking=True
        )
        joints = joints[:, :: batch.temporal_stride]
        # Where in the room someone is cannot be seen in a centred clip.
        joints = joints - joints[:, :, :1].mean(dim=1, keepdim=True)
        predicted = 0.3 * self.joints(frames).float().view_as(joints)
        distances = F.pairwise_distance(predicted, joints, eps=1e-3)
        total = distances.sum(dim=2) + (self.hand_weight - 1) * distances[..., _HANDS].sum(dim=2)
        mean = total / (len(JOINTS) + 2 * (self.hand_weight - 1))
        return self.weight * (mean * present).sum() / present.sum()

    def diagnose(self, batch: PretextBatch, loss: Tensor) -> dict[str, Tensor]:
        return {'joint_error_cm': 100 * loss / self.weight} if self.weight else {}


@HEADS.register_module()
class PerformanceHead(AgreementHead):
    """From one performance of an action, pick out the others among the batch's clips.

    Views of one video never show how people differ, and performances do. The encoder learns to
    ignore the person, their style and the camera.

    Args:
        encoder_channels: The encoder's width. The model passes it in.
        hidden_channels, segments: As in :class:`AgreementHead`.
        kwargs: The other arguments of :class:`PretextHead`.

    Example:
        >>> head = PerformanceHead(64, loss=dict(temperature=0.1))
    """

    needs_views = False

    def __init__(
        self,
        encoder_channels: int,
        hidden_channels: int | None = None,
        segments: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder_channels, hidden_channels, segments, **kwargs)

    def forward(self, batch: PretextBatch) -> Tensor:
        pooled = self.pool(batch.encoded)
        actions = torch.tensor(_simulated_field(batch, 'action', self)).to(
            pooled.device, non_blocking=True
        )
        return self.loss(self.projection(pooled), actions[:, None] == actions)
