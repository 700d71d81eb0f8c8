"""Which of a user's recordings train, validate and test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fourdet.errors import FourdetError
from fourdet.io.manifest import loose

from .catalog import Entry
from .info import VideoInfo, find_groups


def assign_splits(
    entries: Sequence[Entry],
    parts: Sequence[Sequence[VideoInfo]],
    held_out: Mapping[str, Any],
    where: str,
) -> list[tuple[VideoInfo, str]]:
    """Each video with its split. ``parts`` has the videos that each recording was cut into.

    A recording is in the split that its folder or manifest names, unless ``held_out`` lists its
    group. A share is then drawn from each class of the training recordings.
    """
    if unknown := held_out.keys() - {'val', 'test'}:
        raise FourdetError(f"held_out takes 'val' and 'test', not {min(unknown)!r}.")
    present = list(dict.fromkeys(entry.group for entry in entries))
    shares = {side: share for side, share in held_out.items() if isinstance(share, float)}
    listed: dict[Any, str] = {}
    for side in held_out.keys() - shares.keys():
        names = held_out[side] if isinstance(held_out[side], list | tuple) else [held_out[side]]
        for group in find_groups(names, present, where):
            if listed.setdefault(group, side) != side:
                raise FourdetError(f'held_out has the group {group!r} in both val and test.')
    sides = {
        info.name: listed.get(entry.group) or entry.split or 'train'
        for entry, infos in zip(entries, parts, strict=True)
        for info in infos
    }
    for side in sorted(shares):
        if not 0 < shares[side] < 1 or present != [None]:
            raise FourdetError(
                f'held_out[{side!r}] is a list of groups or, only where there are no groups, a '
                f'share between 0 and 1. It is {shares[side]}.'
            )
        pool = [list(infos) for infos in parts if infos]
        sides |= dict.fromkeys(_draw(pool, sides, shares[side], side), side)
    videos = [(info, sides[info.name]) for infos in parts for info in infos]
    _require_whole_groups(videos, where)
    return videos


def _draw(
    recordings: list[list[VideoInfo]], sides: dict[str, str], share: float, side: str
) -> list[str]:
    """The names of a share of each class's training videos, by whole recordings if it has three."""
    by_class = defaultdict(list)
    for infos in recordings:
        labels = {info.label for info in infos}
        by_class[labels.pop() if len(labels) == 1 else None].append(infos)
    names = []
    for units in by_class.values():
        if len(units) < 3:
            units = [[info] for infos in units for info in infos]
        units = [infos for infos in units if sides[infos[0].name] == 'train']
        units.sort(key=lambda infos: infos[0].rng(len(side)).random())
        count = min(max(round(share * len(units)), 1), len(units) - 1)
        names += [info.name for infos in units[:count] for info in infos]
    return names


def _require_whole_groups(videos: list[tuple[VideoInfo, str]], where: str) -> None:
    first: dict[str, tuple[VideoInfo, str]] = {}
    for info, side in videos:
        if info.group is not None:
            other, other_side = first.setdefault(loose(str(info.group)), (info, side))
            if other_side != side:
                raise FourdetError(
                    f'In {where}, the group {info.group!r} is in the {other_side} split with '
                    f'{other.name} and in the {side} split with {info.name}. Scores would be too '
                    'high: keep each group on one side.'
                )
