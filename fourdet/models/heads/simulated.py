"""Pre-training heads whose targets are available only for simulated data."""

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
    """Return each clip's value of a field that only ``SimulatedPeople`` provides."""
    if not batch.samples or any(field not in sample for sample in batch.samples):
        raise FourdetError(
            f'{type(head).__name__} needs the {field} of each clip, which only SimulatedPeople '
            'provides. For other datasets, set this head to None in model.heads.'
        )
    return [sample.get(field) for sample in batch.samples]


@HEADS.register_module()
class JointsHead(PretextHead):
    """Predicts a simulated person's joint positions from the features of each frame.

    The joints are in the person's own coordinate system. This needs the ``SimulatedPeople``
    dataset.

    Args:
        encoder_channels: The width of the encoder's output. The model passes it in.
        weight: The factor by which the loss, a mean distance in metres, is multiplied.
        hand_weight: The weight of each hand in that mean. The other joints have a weight of 1.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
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
        """Return the weighted mean distance between the predicted and the true joints."""
        frames, present = batch.encoded.per_frame()
        joints = torch.stack(_simulated_field(batch, 'gt_joints', self)).to(
            frames.device, non_blocking=True
        )
        joints = joints[:, :: batch.temporal_stride]
        # Clips are centred, so the model cannot tell where in the room the person is.
        joints = joints - joints[:, :, :1].mean(dim=1, keepdim=True)
        predicted = 0.3 * self.joints(frames).float().view_as(joints)
        distances = F.pairwise_distance(predicted, joints, eps=1e-3)
        total = distances.sum(dim=2) + (self.hand_weight - 1) * distances[..., _HANDS].sum(dim=2)
        mean = total / (len(JOINTS) + 2 * (self.hand_weight - 1))
        return self.weight * (mean * present).sum() / present.sum()

    def diagnose(self, batch: PretextBatch, loss: Tensor) -> dict[str, Tensor]:
        """Log the mean distance in centimetres as ``joint_error_cm``."""
        return {'joint_error_cm': 100 * loss / self.weight} if self.weight else {}


@HEADS.register_module()
class PerformanceHead(AgreementHead):
    """A contrastive head whose positives are different performances of one simulated action.

    Views of a single video cannot show how people differ, but separate performances do. The encoder
    thus learns to ignore the person, their style and the camera. This needs the ``SimulatedPeople``
    dataset.

    Args:
        encoder_channels: The width of the encoder's output. The model passes it in.
        hidden_channels: The hidden width of the projection MLP, or None for no projection.
        segments: The number of consecutive parts of a clip that are pooled separately.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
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
        """Return the contrastive loss over the batch's clips."""
        pooled = self.pool(batch.encoded)
        actions = torch.tensor(_simulated_field(batch, 'action', self)).to(
            pooled.device, non_blocking=True
        )
        return self.loss(self.projection(pooled), actions[:, None] == actions)
