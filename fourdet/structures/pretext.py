"""What a masked pre-training step hands to its heads."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from .clip import Clip, ClipSample
from .tokens import Tokens


@dataclass(frozen=True)
class Decoded:
    """What a pre-training neck returns.

    Attributes:
        visible: The encoded visible tokens, projected to the neck's width D.
        queries: For each query that a head asked for, ``[B, masked, D]`` features decoded at
            the masked places.

    Example:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> decoded = Decoded(visible=tokens, queries={'geometry': torch.randn(2, 96, 32)})
    """

    visible: Tokens
    queries: dict[str, Tensor]


@dataclass(frozen=True)
class PretextBatch:
    """Everything that a pretext head may make a loss from.

    Attributes:
        encoded: The online encoder's output for the visible tokens.
        decoded: The neck's output.
        masked: The embedder's tokens at the masked places, with their tubes.
        target: The EMA teacher's output on the full grid, in order, if any head needs it.
        clip: The whole input, unmasked.
        other_views: The online encoder's output for the visible tokens of each of the clip's
            other views, if any head needs them.
        labels: ``[B]`` the clips' classes, -1 where unknown, if any head needs them.
        clusters: ``[B]`` the clips' clusters, -1 where unknown, once ``ClusterHook`` has any.
        samples: The clips' data samples.
        temporal_stride: The step between the clip's frames that have anchors.

    Example:
        >>> def latent_error(batch):
        ...     target = batch.target.select(batch.masked.index).features
        ...     return (batch.decoded.queries['latent'] - target).square().mean()
    """

    encoded: Tokens
    decoded: Decoded
    masked: Tokens
    target: Tokens | None = None
    clip: Clip | None = None
    other_views: tuple[Tokens, ...] = ()
    labels: Tensor | None = None
    clusters: Tensor | None = None
    samples: Sequence[ClipSample] = ()
    temporal_stride: int = 1
