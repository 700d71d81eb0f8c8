"""The four pre-training heads of Uni4D."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS
from fourdet.structures import PretextBatch

from ..layers import NegativeQueue
from .pretext import PretextHead


@HEADS.register_module()
class GeometryHead(PretextHead):
    """Reconstructs the points in each frame of every masked tube.

    Args:
        in_channels: The width of the decoder's output. The model passes it in.
        tube_shape: The number of frames W and neighbours K of a tube. The model passes it in.
        relative: Predict offsets from the anchor instead of absolute coordinates.
        query: The name of the decoder query whose output this head reads.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = GeometryHead(32, tube_shape=(3, 32), relative=True)

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    default_loss = 'ChamferLoss'

    def __init__(
        self,
        in_channels: int,
        tube_shape: tuple[int, int] | None,
        relative: bool = False,
        query: str = 'geometry',
        **kwargs: Any,
    ) -> None:
        super().__init__(query=query, **kwargs)
        if tube_shape is None:
            raise FourdetError(
                'GeometryHead needs an embedder that makes tubes and sets tube_shape, such as '
                'Point4DEmbedder.'
            )
        self.relative = relative
        self.points = nn.Linear(in_channels, tube_shape[0] * tube_shape[1] * 3)

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the loss between the predicted and the true points."""
        assert batch.masked.tubes is not None
        target = batch.masked.tubes.offsets[..., :3]
        if not self.relative:
            target = target + batch.masked.xyz[:, :, None, None]
        return self.loss(self._predict(batch), target)

    def reconstruct(self, batch: PretextBatch) -> Tensor:
        """Return the ``[B, masked, W, K, 3]`` predicted points, in the clip's coordinates."""
        anchors = batch.masked.xyz[:, :, None, None]
        return self._predict(batch) + anchors if self.relative else self._predict(batch)

    def _predict(self, batch: PretextBatch) -> Tensor:
        assert batch.masked.tubes is not None and self.query is not None
        decoded = batch.decoded.queries[self.query]
        with torch.autocast(decoded.device.type, enabled=False):  # Coordinates stay float32.
            return self.points(decoded.float()).view(*batch.masked.tubes.offsets.shape[:-1], 3)

    def diagnose(self, batch: PretextBatch, loss: Tensor) -> dict[str, Tensor]:
        """Log the loss without its weight as ``chamfer``."""
        weight = getattr(self.loss, 'weight', 1.0)
        return {'chamfer': loss / weight} if weight else {}


@HEADS.register_module()
class LatentHead(PretextHead):
    """Predicts the EMA teacher's features for every masked token.

    Args:
        in_channels: The width of the decoder's output. The model passes it in.
        encoder_channels: The width of the encoder's output. The model passes it in.
        query: The name of the decoder query whose output this head reads.
        center: Subtract from each target the mean of its frame over the whole batch. The decoder
            could predict that mean from the time alone, without looking at the clip.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = LatentHead(32, encoder_channels=64, center=True)

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    default_loss = 'CosineLoss'
    needs_target = True

    def __init__(
        self,
        in_channels: int,
        encoder_channels: int,
        query: str = 'latent',
        center: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(query=query, **kwargs)
        self.center = center
        self.projection = nn.Linear(in_channels, encoder_channels)

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the loss between the predicted features and the teacher's."""
        assert batch.target is not None and self.query is not None
        target = batch.target.features
        if self.center:
            grid = target.unflatten(1, batch.target.grid)
            target = (grid - grid.mean(dim=(0, 2), keepdim=True)).flatten(1, 2)
        target = target.take_along_dim(batch.masked.index[..., None], dim=1)
        return self.loss(self.projection(batch.decoded.queries[self.query]), target)

    def diagnose(self, batch: PretextBatch, loss: Tensor) -> dict[str, Tensor]:
        """Log the cosine between the decoded geometry and latent tokens as ``token_cosine``."""
        queries = batch.decoded.queries
        if 'geometry' not in queries or self.query is None:
            return {}
        cosine = F.cosine_similarity(
            queries['geometry'].float(), queries[self.query].float(), dim=-1
        )
        return {'token_cosine': cosine.mean()}


@HEADS.register_module()
class MotionHead(PretextHead):
    """A contrastive head that identifies each frame's next and previous frames.

    From the pooled visible tokens of a frame, it predicts the EMA teacher's features of the two
    adjacent frames. The other frames of the same clip are the negatives.

    Args:
        in_channels: The width of the decoder's output. The model passes it in.
        encoder_channels: The width of the encoder's output. The model passes it in.
        two_levels: Read the frames from the backbone's coarse level instead of from the decoder.
            The model passes it in.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = MotionHead(32, encoder_channels=64, loss=dict(temperature=0.1))

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    default_loss = 'FrameContrastLoss'
    needs_target = True

    def __init__(
        self, in_channels: int, encoder_channels: int, two_levels: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.reads_coarse = two_levels
        in_channels = encoder_channels if two_levels else in_channels
        self.to_next, self.to_previous = (
            nn.Sequential(
                nn.Linear(in_channels, 4 * in_channels),
                nn.BatchNorm1d(4 * in_channels),
                nn.ReLU(),
                nn.Linear(4 * in_channels, encoder_channels),
            )
            for _ in range(2)
        )

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the mean of the contrastive losses forwards and backwards in time."""
        assert batch.target is not None
        online, present = (
            batch.encoded if self.reads_coarse else batch.decoded.visible
        ).per_frame()
        target, _ = batch.target.per_frame()
        if online.shape[1] < 2:
            raise FourdetError(
                'MotionHead needs at least two anchor frames. Use longer clips, or lower '
                'model.embedder.temporal_stride.'
            )

        def direction(predictor: nn.Module, source: slice, goal: slice) -> Tensor:
            predicted = predictor(online[:, source].flatten(0, 1)).unflatten(0, (len(online), -1))
            return self.loss(predicted, target[:, goal], present[:, source])

        earlier, later = slice(None, -1), slice(1, None)
        forwards = direction(self.to_next, earlier, later)
        return (forwards + direction(self.to_previous, later, earlier)) / 2


@HEADS.register_module()
class GlobalHead(PretextHead):
    """A contrastive head that matches a masked clip to the EMA teacher's view of the whole clip.

    The negatives are the teacher's features of earlier clips, which are kept in a queue. The
    recipes configure this head as ``model.heads.clip``.

    Args:
        in_channels: The width of the decoder's output. The model passes it in.
        encoder_channels: The width of the encoder's output. The model passes it in.
        queue_size: The number of earlier clips that serve as negatives.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = GlobalHead(32, encoder_channels=64, queue_size=256)

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    default_loss = 'InfoNCELoss'
    needs_target = True

    def __init__(
        self, in_channels: int, encoder_channels: int, queue_size: int = 12288, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.projection = nn.Linear(in_channels, encoder_channels)
        self.queue = NegativeQueue(queue_size, encoder_channels)

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the contrastive loss, and in training leave the batch's keys for the queue."""
        assert batch.target is not None
        queries = self.projection(batch.decoded.visible.features).max(dim=1).values
        keys = batch.target.features.amax(dim=1)
        if self.training:
            self.queue.pending = keys
        return self.loss(queries, keys, self.queue.keys)
