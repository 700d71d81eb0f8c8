"""Masks, which choose the tokens to hide during training.

Masks are registered as transforms, but the model applies them, because tokens exist only after the
embedder has run.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS
from fourdet.structures import Tokens


class Mask(ABC):
    """The base class of masks.

    A subclass implements ``scores``, which divides the tokens into equal groups and gives each
    token a score. In every group, the tokens with the lowest scores are hidden.

    Args:
        ratio: The fraction of the tokens to hide.

    Examples:
        >>> class LateMask(Mask):
        ...     def scores(self, tokens):
        ...         return -tokens.time[:, None]
    """

    def __init__(self, ratio: float = 0.75) -> None:
        self.ratio = ratio

    @abstractmethod
    def scores(self, tokens: Tokens) -> Tensor:
        """Score a full grid of tokens, and return ``[B, groups, S / groups]`` in token order."""

    def __call__(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Split a full grid of tokens into visible and hidden ones.

        Returns:
            visible: ``[B, V]`` indices in ascending order.
            masked: ``[B, S - V]`` indices in ascending order.
        """
        scores = self.scores(tokens)
        _, groups, size = scores.shape
        hidden = round(self.ratio * size)
        if not 0 < hidden < size:
            raise FourdetError(
                f'model.mask.ratio={self.ratio} masks {hidden} of {size} tokens, but there must be '
                'at least one visible and one masked token. Change the ratio, or use more '
                'anchors.'
            )
        starts = size * torch.arange(groups, device=scores.device)[:, None]
        order = scores.argsort(dim=-1) + starts
        visible, masked = order[..., hidden:].flatten(1), order[..., :hidden].flatten(1)
        return visible.sort().values, masked.sort().values


@TRANSFORMS.register_module()
class FrameMask(Mask):
    """Hides the same fraction of tokens in every anchor frame, chosen at random.

    Args:
        ratio (float): The fraction of the tokens to hide.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> visible, masked = FrameMask(ratio=0.75)(tokens)
        >>> tokens.select(visible).frame[0]
        tensor([0, 0, 1, 1, 2, 2, 3, 3])
    """

    def scores(self, tokens: Tokens) -> Tensor:
        """Return ``[B, L, M]`` random scores."""
        return torch.rand_like(tokens.time).unflatten(1, tokens.grid)


@TRANSFORMS.register_module()
class VideoMask(Mask):
    """Hides tokens at random across the whole clip, so a frame may lose all of its tokens.

    Args:
        ratio (float): The fraction of the tokens to hide.

    Examples:
        >>> mask = VideoMask(ratio=0.75)
    """

    def scores(self, tokens: Tokens) -> Tensor:
        """Return ``[B, 1, S]`` random scores."""
        return torch.rand_like(tokens.time)[:, None]


@TRANSFORMS.register_module()
class BlockMask(Mask):
    """Hides one region in every anchor frame: the tokens nearest to a random anchor.

    Args:
        ratio (float): The fraction of the tokens to hide.

    Examples:
        >>> mask = BlockMask(ratio=0.75)
    """

    def scores(self, tokens: Tokens) -> Tensor:
        """Return the ``[B, L, M]`` squared distances from a random anchor of each frame."""
        xyz = tokens.xyz.unflatten(1, tokens.grid)
        seeds = torch.randint(tokens.grid[1], (*xyz.shape[:2], 1, 1), device=xyz.device)
        return (xyz - xyz.take_along_dim(seeds, dim=2)).square().sum(dim=-1)
