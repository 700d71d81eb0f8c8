"""Chooses the test and validation sides, and writes them down by name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fourdet.datasets import Recordings
from fourdet.datasets.catalog import Entry
from fourdet.datasets.info import find_groups
from fourdet.datasets.pieces import recording_of
from fourdet.errors import FourdetError
from fourdet.io.listing import natural_key

SHARES = {'test': 0.2, 'val': 0.15}


def choose_held_out(
    entries: list[Entry], test_groups: Sequence[str], task: str, root: Path, remarks: list[str]
) -> dict[str, Any]:
    """Groups or, without groups, shares, for the sides that no folder or manifest fixes."""
    groups = sorted({e.group for e in entries if e.group is not None}, key=natural_key)
    held_out: dict[str, Any] = {}
    if test_groups:
        if not groups:
            raise FourdetError('--test-groups needs groups: {group} in --pattern, or a manifest.')
        held_out['test'] = find_groups(test_groups, groups, str(root))
    if task == 'pretraining':
        return held_out
    sides = [side for side in SHARES if side not in {*held_out, *(e.split for e in entries)}]
    if len(groups) == 1 and 'test' in sides:
        raise FourdetError(
            f'All recordings are of the group {groups[0]!r}, so none can be held out. Leave the '
            'group out of the pattern or the manifest, to split by recording.'
        )
    if not groups:
        remarks.append('The paths name no people, so the split is by recording (see --pattern)')
        return {side: SHARES[side] for side in sides}
    taken = {entry.group for entry in entries if entry.split not in (None, 'train')}
    rest = [group for group in groups if group not in (*taken, *held_out.get('test', ()))]
    for side in sides:
        if len(rest) > (1 if side == 'test' else 2):
            held_out[side] = _spare_groups(entries, rest, max(1, round(SHARES[side] * len(rest))))
            rest = [group for group in rest if group not in held_out[side]]
    return held_out


def _spare_groups(entries: list[Entry], groups: list[str], count: int) -> list[str]:
    """The groups to hold out.

    It prefers one whose classes all stay in training, then one with more classes, then a later one.
    """
    labels: dict[Any, set] = {group: set() for group in groups}
    for entry in entries:
        labels.get(entry.group, set()).update({entry.label, *(x for _, x in entry.intervals)})
    chosen = []
    for _ in range(count):
        owners = Counter(label for some in labels.values() for label in some)
        worth = {g: (all(owners[x] > 1 for x in some), len(some)) for g, some in labels.items()}
        chosen.append(max(reversed(worth), key=worth.__getitem__))
        del labels[chosen[-1]]
    return sorted(chosen, key=natural_key)


def freeze_shares(everything: Recordings) -> dict[str, Any]:
    """The dataset's ``held_out``, with the names that each share drew in its place.

    A share is drawn again from whatever the folder holds, so new files would change it.
    """
    videos_of = defaultdict(list)
    for info in everything.videos:
        videos_of[recording_of(info.name)].append(info.name)
    frozen = dict(everything.held_out)
    for side, share in everything.held_out.items():
        if isinstance(share, float):
            frozen[side] = []
            for names in videos_of.values():
                drawn = [name for name in names if everything.sides[name] == side]
                is_cut = names[0] != recording_of(names[0])
                frozen[side] += [recording_of(names[0])] if is_cut and drawn == names else drawn
    return frozen
