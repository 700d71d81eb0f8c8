"""Mamba4D (Liu et al., 2025)."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import BACKBONES
from fourdet.structures import Tokens
from fourdet.structures.tokens import take_rows

from ..layers import Mamba

_SCANNED_AXES = 2, 0, 1  # z, x and y


@BACKBONES.register_module()
class Mamba4D(BaseModule):
    """Mamba blocks within each frame, followed by Mamba blocks over the whole clip.

    The second stack reads the tokens three times in one sequence: ordered by z, by x and by y. Each
    token's output is the maximum of its three results. The cost grows linearly with the number of
    tokens. A class token goes last in the sequence, where it sees all of the others.

    Args:
        channels: The width of the input tokens. The model passes it in.
        frame_depth: The number of blocks within a frame.
        depth: The number of blocks over the whole clip.
        slots: The number of feature vectors that are concatenated in each input token. The first
            stack runs on each of them separately, and their maximum goes on, so the output is
            ``channels // slots`` wide. A ``Mamba4DEmbedder`` passes in its number of tube frames.
        spatial_order: Sort the tokens of each frame by their coordinate, as the paper describes.
            The released code applies the inverse of that permutation, and so does False.
        relu: Apply a ReLU to the input of the second stack.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        **mamba: The other arguments of ``Mamba``, such as ``state_size`` and ``dropout``.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 96), torch.rand(2, 4, 8, 3))
        >>> Mamba4D(96, frame_depth=1, depth=2, slots=3)(tokens).features.shape
        torch.Size([2, 32, 32])

    Paper:
        Liu et al., 2025. Mamba4D: Efficient 4D Point Cloud Video Understanding with Disentangled
        Spatial-Temporal State Space Models.
        https://arxiv.org/abs/2405.14338
    """

    forwards_to = Mamba

    def __init__(
        self,
        channels: int,
        frame_depth: int,
        depth: int,
        slots: int = 1,
        spatial_order: bool = True,
        relu: bool = False,
        init_cfg: dict | None = None,
        **mamba: Any,
    ) -> None:
        super().__init__(init_cfg)
        if slots < 1 or channels % slots:
            raise FourdetError(
                f"model.backbone.slots must divide the tokens' width of {channels}, got {slots}."
            )
        self.slots, self.spatial_order, self.out_channels = slots, spatial_order, channels // slots
        self.within_frames = Mamba(self.out_channels, frame_depth, **mamba)
        self.frame_norm = nn.LayerNorm(self.out_channels)
        self.position = nn.Linear(4, self.out_channels)
        self.activation = nn.ReLU() if relu else nn.Identity()
        self.across_frames = Mamba(self.out_channels, depth, **mamba)

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, slots * C]`` tokens to ``[B, S, C]``, keeping their order."""
        by_index = tokens.index.argsort(dim=1)
        ordered = tokens.replace(tubes=None, keys=None).select(by_index)
        features = self.frame_norm(self.mix_frames(ordered)).max(dim=1).values
        # bf16 would round the coordinates to about three digits.
        with torch.autocast(features.device.type, enabled=False):
            features = self.activation(features + self.position(ordered.xyzt))

        orders = self._scan_orders(ordered)
        sequence = take_rows(features, orders.flatten(1))
        if tokens.class_token is not None:
            last = tokens.class_token.unflatten(1, (self.slots, -1)).mean(dim=1, keepdim=True)
            sequence = torch.cat([sequence, last], dim=1)
        sequence = self.across_frames(sequence)

        # Find the three places in the sequence of each token that we were given.
        places = _inverse(by_index[:, None].expand_as(orders).gather(2, orders))
        starts = orders.shape[2] * torch.arange(len(_SCANNED_AXES), device=orders.device)
        return tokens.replace(
            features=take_rows(sequence, places + starts[:, None]).max(dim=1).values,
            class_token=None if tokens.class_token is None else sequence[:, -1],
            keys=None,
        )

    def mix_frames(self, tokens: Tokens) -> Tensor:
        """Run the first stack on tokens sorted by ``index``, and return ``[B, slots, S, C]``."""
        by_slot = tokens.features.unflatten(2, (self.slots, -1)).transpose(1, 2)
        (frames, anchors), (_, _, count, width) = tokens.grid, by_slot.shape
        if count == frames * anchors:
            mixed = self.within_frames(by_slot.reshape(-1, anchors, width))
        else:
            frame = tokens.frame[:, None].expand(-1, self.slots, -1).flatten(0, 1)
            mixed = self.within_frames(by_slot.flatten(0, 1), (frame, frames))
        return mixed.reshape(by_slot.shape)

    def _scan_orders(self, tokens: Tokens) -> Tensor:
        """Return the ``[B, 3, S]`` orders in which to read tokens that are sorted by ``index``.

        Each order takes the first token of every frame, then the second of every frame, and so on.
        """
        frame, frames, count = tokens.frame, tokens.grid[0], tokens.index.shape[1]
        coordinates = torch.stack([tokens.xyz[..., axis] for axis in _SCANNED_AXES], dim=1)
        within_frames = (count * frame[:, None] + _ranks(coordinates)).argsort(dim=2)
        if not self.spatial_order:
            within_frames = _inverse(within_frames)
        sizes = frame.new_zeros(len(frame), frames).scatter_add(1, frame, torch.ones_like(frame))
        starts = (sizes.cumsum(dim=1) - sizes).gather(1, frame)
        number_in_frame = torch.arange(count, device=frame.device) - starts
        interleaved = (number_in_frame * frames + frame).argsort(dim=1)
        return within_frames.gather(2, interleaved[:, None].expand_as(within_frames))


def _ranks(values: Tensor) -> Tensor:
    """Return the ascending ranks of ``[..., S]`` values. Of equal values, the earlier ranks first.

    Coordinates from a depth map often tie, and not every runtime's sort is stable.
    """
    ascending, order = values.sort(dim=-1)
    rises = F.pad((ascending[..., 1:] > ascending[..., :-1]).long(), (1, 0))
    keys = values.shape[-1] * rises.cumsum(dim=-1) + order
    return _inverse(order.gather(-1, keys.argsort(dim=-1)))


def _inverse(permutations: Tensor) -> Tensor:
    """Invert ``[..., S]`` permutations."""
    places = torch.arange(permutations.shape[-1], device=permutations.device)
    return torch.zeros_like(permutations).scatter(-1, permutations, places.expand_as(permutations))
