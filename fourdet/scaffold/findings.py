"""Finds likely mistakes in a user's folder, for the report of ``fourdet init``."""

import math
import os
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from fourdet.datasets import Recordings
from fourdet.datasets.catalog import NO_LABEL, Catalog, name_within
from fourdet.datasets.info import recording_of
from fourdet.datasets.labelling import labelling_of
from fourdet.datasets.manifest import SPLIT_NAMES
from fourdet.datasets.selection import Selection, matches
from fourdet.io import Video
from fourdet.io.listing import describe_unread, spelling_key
from fourdet.io.paging import spread_rows
from fourdet.runtime.tasks import Task

_NAMED = 5
_MEASURED_POINTS = 4096
# Centimetres and millimetres differ by a factor of 10. People and gestures differ by much less.
_OTHER_LENGTH_UNIT = 6
# Minutes and seconds, the closest units of time, differ by 60. Frame rates differ by much less.
_OTHER_TIME_UNIT = 30
_INTERVAL_HINT = re.compile('start|begin|onset|first|from|stop|last|end', re.IGNORECASE)
# Shorter words that differ by a letter are codes, such as cw and ccw, or the l and r of a swipe.
_SHORTEST_WORD = 4
# Unread files with these suffixes are reported, but are not worth a warning.
_USUALLY_NO_DATA = re.compile(r'\.(md|pdf|html|py|sh|ipynb|cfg|ya?ml|jpe?g|png|mp4|mov|wav)')


def catalog_findings(catalog: Catalog, selection: Selection, task: Task) -> Iterator[str]:
    """Yield the findings from the names and the manifest, before any recording is read."""
    if catalog.deselected:
        names = [entry.name for entry in catalog.deselected]
        yield f'Left out by --include or --exclude: {len(names):,}, such as {names[0]!r}'
    paths = [entry.selected_by for entry in (*catalog.deselected, *catalog.entries)]
    for pattern in (*selection.include, *selection.exclude):
        # A pattern may also be there to exclude files that are no recordings.
        files = (name_within(catalog.root, path) for path in catalog.root.rglob('*'))
        if not any(matches(path, pattern) for path in chain(paths, catalog.left_out, files)):
            yield f'Warning: {pattern!r} matches no recording'
    if catalog.left_out:
        yield (
            f'Left out, as they have no label or do not match: {len(catalog.left_out):,}, such '
            f'as {catalog.left_out[0]!r}'
        )
    if unread := [kind for kind in catalog.unread() if kind.reason != NO_LABEL]:
        is_harmless = all(_USUALLY_NO_DATA.fullmatch(kind.suffix) for kind in unread)
        yield ('' if is_harmless else 'Warning: some files are left out. ') + describe_unread(
            unread
        )
    yield from _manifest_findings(catalog)
    yield from _ignored_split_folders(catalog)
    yield from _groups_alike(catalog)
    labelling = labelling_of(task)
    if labelling.classes_in(catalog):
        counts = Counter(label for entry in catalog.entries for label in entry.labels)
        counts.update(dict.fromkeys(labelling.extra_classes, len(catalog.entries)))
        for rare, common in likely_typos(counts):
            yield (
                f'Warning: {rare!r} ({counts[rare]:,}) and {common!r} ({counts[common]:,}) are '
                'taken for different classes. Is one a typo of the other?'
            )


def _manifest_findings(catalog: Catalog) -> Iterator[str]:
    if (manifest := catalog.manifest) is None:
        return
    yield f"Read the manifest's columns {manifest.used_columns}"
    yield from (f'Warning: {warning}' for warning in manifest.warnings)
    if unused := manifest.unused_columns:
        lacking = ['label', 'group', 'split']
        lacking = [name for name in lacking if getattr(manifest.rows[0], name) is None]
        if manifest.rows[0].segment is None and any(map(_INTERVAL_HINT.search, unused)):
            lacking = ['start and end for seconds', 'start_frame and end_frame', *lacking]
        advice = f'. To use one, rename it: {", or ".join(lacking)}' if lacking else ''
        yield f"Warning: the manifest's columns {unused} are not used{advice}"


def _ignored_split_folders(catalog: Catalog) -> Iterator[str]:
    unsplit = [entry.name for entry in catalog.entries if entry.split is None]
    folders = {folder for name in unsplit for folder in name.split('/')[:-1]}
    scored = sorted(x for x in folders if SPLIT_NAMES.get(x.casefold()) in ('val', 'test'))
    if scored:
        yield f'Warning: the folders {scored} are trained on too, as no folder is named train'


def _groups_alike(catalog: Catalog) -> Iterator[str]:
    # Only punctuation counts here, since the names of different people often differ by a letter.
    spellings: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for group in filter(None, (entry.group for entry in catalog.entries)):
        spellings[words_of(group)][spelling_key(group)] = group
    for alike in spellings.values():
        if len(alike) > 1:
            yield f'Warning: {sorted(alike.values())} are taken for different groups'


class _Scale(NamedTuple):
    """A video's median distances from its centre and from the sensor, and time between frames."""

    size: float
    distance: float
    frame_interval: float


def copy_findings(everything: Recordings, copies: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield the findings about pairs of videos that are copies of each other."""
    labels = {info.name: info.label for info in everything.videos}
    if relabelled := [f'{a!r} and {b!r}' for a, b in copies if labels[a] != labels[b]]:
        yield f'Warning: copies of one recording have different labels: {_some(relabelled)}'


def video_findings(everything: Recordings) -> Iterator[str]:
    """Yield the findings from the points of a cached dataset that holds all the splits."""
    scales = defaultdict(list)
    for position, info in enumerate(everything.videos):
        scales[recording_of(info.name)].append(_measure(everything.load_video(position)))
    yield from _other_units({name: _Scale(*np.median(own, axis=0)) for name, own in scales.items()})


def _measure(video: Video) -> _Scale:
    xyz = spread_rows(video.points, _MEASURED_POINTS)[:, :3].astype(np.float64)
    if not len(xyz):
        return _Scale(0, 0, 0)
    size, distance = (np.median(np.linalg.norm(xyz - x, axis=1)) for x in (np.median(xyz, 0), 0))
    steps = np.diff(video.timestamps)
    return _Scale(size, distance, np.median(steps) if len(steps) else 0)


def _other_units(scales: Mapping[str, _Scale]) -> Iterator[str]:
    # A scale of 0, as of a single point or frame, says nothing of the unit.
    known = [list(filter(None, column)) or [1] for column in zip(*scales.values(), strict=True)]
    usual = list(map(statistics.median_low, known))
    lengths, times = [], []
    for name, scale in scales.items():
        size, distance, interval = (
            own / other or 1 for own, other in zip(scale, usual, strict=True)
        )
        # Another unit scales both. A small gesture or a far subject changes only one.
        if min(size, distance) > _OTHER_LENGTH_UNIT or max(size, distance) < 1 / _OTHER_LENGTH_UNIT:
            lengths.append(f'{name!r} ({_times(size)})')
        if not 1 / _OTHER_TIME_UNIT < interval < _OTHER_TIME_UNIT:
            times.append(f'{name!r} ({_times(interval)})')
    advice = 'Convert them, or see --exclude'
    if lengths:
        yield (
            'Warning: some recordings may be in another unit of length, judging by their size '
            f'relative to the others: {_some(lengths)}. {advice}'
        )
    if times:
        yield (
            'Warning: some recordings may be in another unit of time, judging by their time '
            f'between frames relative to the others: {_some(times)}. {advice}'
        )


def _times(ratio: float) -> str:
    return f'{round(ratio, 1 - math.floor(math.log10(ratio))):,g} times'


def _some(items: Sequence[str]) -> str:
    rest = f', and {len(items) - _NAMED:,} more' if len(items) > _NAMED else ''
    return ', '.join(items[:_NAMED]) + rest


def likely_typos(counts: Mapping[str, int]) -> list[tuple[str, str]]:
    """Find class names that look alike, given each class's count. The rarer name comes first.

    Example:
        >>> likely_typos({'wave': 40, 'wvae': 1, 'swipe_l': 40, 'swipe_r': 40})
        [('wvae', 'wave')]
    """
    words = {name: words_of(name) for name in counts}
    return [
        (rare, common)
        for rare, common in combinations(sorted(counts, key=lambda name: (counts[name], name)), 2)
        if _look_alike(words[rare], words[common], is_rare=2 * counts[rare] <= counts[common])
    ]


def words_of(name: str) -> tuple[str, ...]:
    """A name's words and numbers in lower case. Signs count too, as in ``zoom+`` and ``-45``."""
    return tuple(re.findall(r'\d+|[^\W\d_]+|[+<>]|^-|-$', spelling_key(name)))


def _look_alike(first: Sequence[str], second: Sequence[str], is_rare: bool) -> bool:
    if [word for word in first if word.isdigit()] != [word for word in second if word.isdigit()]:
        return False
    if ''.join(first) == ''.join(second):  # They differ in case, spaces or punctuation alone.
        return bool(first)
    differing = [(a, b) for a, b in zip(first, second, strict=False) if a != b]
    if len(first) != len(second) or len(differing) != 1:
        return False
    if max(map(len, differing[0])) < _SHORTEST_WORD:
        return False
    ours, theirs = _without_common_ends(*differing[0])
    is_added = len(ours) + len(theirs) == 1
    is_swapped = len(ours) == 2 and ours == theirs[::-1]
    is_replaced = len(ours) == len(theirs) == 1  # These may be two words, like walk and talk.
    return is_added or is_swapped or (is_replaced and is_rare)


def _without_common_ends(first: str, second: str) -> tuple[str, str]:
    """Remove the start and the end that two words share."""
    for _ in ('start', 'end'):
        shared = len(os.path.commonprefix([first, second]))
        first, second = first[shared:][::-1], second[shared:][::-1]
    return first, second
