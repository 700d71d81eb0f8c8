"""Tokens that know where and when they are."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fourdet.errors import FourdetError


def take_rows(values: Tensor, indices: Tensor) -> Tensor:
    """``[B, S, ...]`` values at ``[B, V]`` indices, as ``[B, V, ...]``."""
    batch, length = values.shape[:2]
    rows = indices.flatten(1) + length * torch.arange(batch, device=indices.device)[:, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, indices.shape)


@dataclass(frozen=True)
class Tubes:
    """Each token's neighbours: K points in each of the W frames around its anchor.

    Attributes:
        offsets: ``[B, S, W, K, 4 + F]``: dx, dy, dz, dt, then the point's features.
        counts: ``[B, S, W]`` how many of the K are true neighbours. The rest is padding.

    Example:
        >>> tubes = Tubes(torch.zeros(1, 1, 3, 4, 4), counts=torch.tensor([[[4, 2, 0]]]))
        >>> tubes.valid[0, 0, 1]
        tensor([ True,  True, False, False])
    """

    offsets: Tensor
    counts: Tensor

    @property
    def valid(self) -> Tensor:
        """``[B, S, W, K]`` true for the true neighbours, which come first."""
        slots = torch.arange(self.offsets.shape[3], device=self.counts.device)
        return slots < self.counts[..., None]

    def select(self, indices: Tensor) -> 'Tubes':
        """The tubes at ``[B, V]`` positions."""
        return Tubes(take_rows(self.offsets, indices), take_rows(self.counts, indices))


@dataclass(frozen=True)
class Level:
    """One resolution level of a U-Net.

    Attributes:
        xyz: ``[B, T, n, 3]`` points.
        features: ``[B, T, n, C]`` their features, if any.

    Example:
        >>> level = Level(xyz=torch.rand(2, 3, 64, 3), features=torch.randn(2, 3, 64, 16))
    """

    xyz: Tensor
    features: Tensor | None


@dataclass(frozen=True)
class Tokens:
    """S feature vectors a clip, each with its place and time: what model parts take and return.

    Attributes:
        features: ``[B, S, C]``.
        xyz: ``[B, S, 3]`` each token's anchor point.
        time: ``[B, S]`` each token's time, in anchor frames, starting at 1.
        index: ``[B, S]`` each token's place in the grid, as ``frame * M + anchor``.
        grid: (L, M): the anchor frames and the anchors a frame, before any selection.
        tubes: The points that each token was made from.
        class_token: ``[B, C]`` a token that stands for the whole clip and has no anchor.
        group: ``[B, S]`` the primitive of its frame that each token belongs to (PPTr).
        num_groups: How many primitives a frame has, if ``group`` is set.
        keys: ``[B, S, C]`` features that add to the input of attention's keys (GATS).
        coarse: A coarser level that the backbone made from these tokens (PPTr).
        present: ``[B, S]`` false for the tokens of a coarse level that nothing was pooled into.
        finer: The levels that the embedder passed through, from the clip's own points (U-Net).

    Example:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> tokens.grid, tokens.features.shape, tokens.pool().shape
        ((4, 8), torch.Size([2, 32, 32]), torch.Size([2, 32]))
    """

    features: Tensor
    xyz: Tensor
    time: Tensor
    index: Tensor
    grid: tuple[int, int]
    tubes: Tubes | None = None
    class_token: Tensor | None = None
    group: Tensor | None = None
    num_groups: int = 1
    keys: Tensor | None = None
    coarse: 'Tokens | None' = None
    present: Tensor | None = None
    finer: tuple[Level, ...] = ()

    @classmethod
    def from_grid(cls, features: Tensor, xyz: Tensor, time: Tensor | None = None) -> 'Tokens':
        """Flatten ``[B, L, M, C]`` features at ``[B, L, M, 3]`` anchors and ``[B, L]`` times."""
        batch, frames, anchors = features.shape[:3]
        index = torch.arange(frames * anchors, device=xyz.device).expand(batch, -1)
        time = (index // anchors + 1).to(xyz) if time is None else time.gather(1, index // anchors)
        return cls(features.flatten(1, 2), xyz.flatten(1, 2), time, index, (frames, anchors))

    @property
    def frame(self) -> Tensor:
        """``[B, S]`` each token's anchor frame, from 0 to L - 1."""
        return self.index // self.grid[1]

    @property
    def xyzt(self) -> Tensor:
        """``[B, S, 4]`` each token's place and time."""
        return torch.cat([self.xyz, self.time[..., None]], dim=-1)

    @property
    def sequence(self) -> Tensor:
        """``[B, S, C]`` features, or ``[B, 1 + S, C]`` with the class token in front."""
        if self.class_token is None:
            return self.features
        return torch.cat([self.class_token[:, None], self.features], dim=1)

    @property
    def attention_mask(self) -> Tensor | None:
        if self.present is None:
            return None
        class_slots = int(self.class_token is not None)
        return F.pad(self.present, (class_slots, 0), value=True)[:, None, None]

    def with_sequence(self, sequence: Tensor) -> 'Tokens':
        """These tokens with new features, laid out like :attr:`sequence`."""
        if self.class_token is None:
            return self.replace(features=sequence)
        return self.replace(features=sequence[:, 1:], class_token=sequence[:, 0])

    def replace(self, **changes: Any) -> 'Tokens':
        """A copy with some fields changed."""
        # torch 2.6 cannot compile dataclasses.replace.
        return type(self)(**{**{name: getattr(self, name) for name in _FIELDS}, **changes})

    def select(self, indices: Tensor) -> 'Tokens':
        """The tokens at ``[B, V]`` positions of the sequence, every field kept aligned."""
        tubes = self.tubes and self.tubes.select(indices)
        names = ('features', 'xyz', 'time', 'index', 'group', 'keys', 'present')
        fields = {name: value for name in names if (value := getattr(self, name)) is not None}
        return self.replace(tubes=tubes, **{k: take_rows(v, indices) for k, v in fields.items()})

    def aligned_with(self, places: 'Tokens') -> 'Tokens':
        """These features at the ``places`` that a backbone was given, in their order.

        That undoes a backbone's reordering. A place whose token was merged away takes the
        features of the nearest token that is left, in its own frame if that has one.
        """
        size, count = places.grid[0] * places.grid[1], self.index.shape[1]
        positions = torch.full_like(places.index, -1)
        if self.grid == places.grid:
            own = torch.arange(count, device=self.index.device).expand_as(self.index)
            by_index = self.index.new_full((len(own), size), -1).scatter(1, self.index, own)
            positions = by_index.gather(1, places.index)
        if self.grid != places.grid or count != places.index.shape[1]:
            gaps = (places.time[:, :, None] - self.time[:, None]).abs()
            is_closest_in_time = gaps == gaps.amin(dim=2, keepdim=True)
            distances = (places.xyz[:, :, None] - self.xyz[:, None]).square().sum(dim=-1)
            nearest = distances.masked_fill(~is_closest_in_time, torch.inf).argmin(dim=2)
            positions = torch.where(positions < 0, nearest, positions)
        return places.replace(
            features=take_rows(self.features, positions),
            group=None if self.group is None else take_rows(self.group, positions),
            num_groups=self.num_groups,
            class_token=self.class_token,
            coarse=self.coarse,
        )

    def moved(self, shift: Tensor) -> 'Tokens':
        """The tokens with their anchors moved by ``[B, S, 3]``. The tubes' points stay in place."""
        tubes = self.tubes
        if tubes is not None:
            padded = F.pad(shift, (0, tubes.offsets.shape[-1] - 3))
            tubes = Tubes(tubes.offsets - padded[:, :, None, None], tubes.counts)
        return self.replace(xyz=self.xyz + shift, tubes=tubes)

    def pool(self) -> Tensor:
        """``[B, C]`` maximum over the coarsest level's tokens, without the class token."""
        if self.coarse is not None:
            return self.coarse.pool()
        features = self.features
        if self.present is not None:
            features = features.masked_fill(~self.present[..., None], -torch.inf)
        return features.max(dim=1).values

    def per_frame(self) -> tuple[Tensor, Tensor]:
        """The maximum over each frame's tokens, at the coarsest level.

        Returns:
            ``[B, L, C]`` features, zero where a frame has no token, and a ``[B, L]`` mask of
            the frames that have one.
        """
        if self.coarse is not None:
            return self.coarse.per_frame()
        frames = self.coarsen(by_group=False)
        assert frames.present is not None
        return frames.features, frames.present

    def per_segment(self, segments: int) -> Tensor:
        """``[B, segments, C]`` maxima of equal runs of frames, zero where a mask emptied one."""
        frames, present = self.per_frame()
        if frames.shape[1] < segments:
            raise FourdetError(
                f"A head's segments={segments} needs as many anchor frames, and a clip has "
                f'{frames.shape[1]}.'
            )
        runs = frames.masked_fill(~present[..., None], -torch.inf).tensor_split(segments, 1)
        maxima = torch.stack([run.amax(dim=1) for run in runs], dim=1)
        return maxima.masked_fill(maxima == -torch.inf, 0)

    def with_coarse_added(self) -> Tensor:
        """``[B, S, C]`` features, each plus its frame's from the coarse level, if there is one."""
        if self.coarse is None:
            return self.features
        return self.features + take_rows(self.per_frame()[0], self.frame)

    def coarsen(self, by_group: bool, is_ordered_grid: bool = False) -> 'Tokens':
        """One token for each frame, or each group of a frame: its maximum, at its centroid."""
        if is_ordered_grid and not by_group:
            return self._coarsen_ordered_grid()
        num_groups, slot = 1, self.frame
        if by_group and self.group is not None:
            num_groups, slot = self.num_groups, self.frame * self.num_groups + self.group
        size = self.grid[0] * num_groups
        if self.present is not None:
            slot = torch.where(self.present, slot, size)  # Absent ones go to a dummy slot.

        def reduce(values: Tensor, how: str) -> Tensor:
            out = values.new_zeros(len(values), size + 1, values.shape[2])
            slots = slot[..., None].expand_as(values)
            return out.scatter_reduce(1, slots, values, how, include_self=False)[:, :size]

        xyzt = reduce(self.xyzt, 'mean')
        return Tokens(
            reduce(self.features, 'amax'),
            xyzt[..., :3],
            xyzt[..., 3],
            index=torch.arange(size, device=slot.device).expand(len(slot), -1),
            grid=(self.grid[0], num_groups),
            class_token=self.class_token,
            present=slot.new_zeros(len(slot), size + 1).scatter(1, slot, 1)[:, :size].bool(),
        )

    def _coarsen_ordered_grid(self) -> 'Tokens':
        features = self.features.unflatten(1, self.grid).max(dim=2, keepdim=True).values
        xyzt = self.xyzt.unflatten(1, self.grid).mean(dim=2, keepdim=True)
        frames = Tokens.from_grid(features, xyzt[..., :3], xyzt[..., 0, 3])
        present = torch.ones_like(frames.index, dtype=torch.bool)
        return frames.replace(present=present, class_token=self.class_token)


_FIELDS = tuple(field.name for field in dataclasses.fields(Tokens))
