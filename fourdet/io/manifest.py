"""A table that gives recordings their labels, groups, splits or labelled intervals."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .columns import TIME_UNIT, as_seconds, plain_name
from .tables import Numbers, Row, open_table

_SYNONYMS = {
    'path': r'(file|folder|recording|video|sequence)s?(_?(name|path))?|paths',
    'label': r'(label|class|action|activity|gesture|category)(_?name)?|labels',
    'group': r'(group|subject|person|participant|user|performer)(_?(id|name))?',
    'split': r'set|subset|partition',
    'start': rf'(t_?|time_)?(start|begin|onset)(_?time(stamp)?)?(_({TIME_UNIT}))?',
    'end': rf'(t_?|time_)?(end|stop|offset)(_?time(stamp)?)?(_({TIME_UNIT}))?',
    'start_frame': r'(start|begin|first)_?frame|frame_start',
    'end_frame': r'(end|stop|last)_?frame|frame_end',
}
SPLIT_NAMES = {
    **dict.fromkeys(('train', 'training'), 'train'),
    **dict.fromkeys(('val', 'valid', 'validation', 'dev'), 'val'),
    **dict.fromkeys(('test', 'testing'), 'test'),
}


class Interval(NamedTuple):
    """Seconds from ``start`` to before ``end``, or frame numbers with both ends included."""

    start: float
    end: float
    in_frames: bool


class ManifestRow(NamedTuple):
    line: int
    path: str
    label: str | None
    group: str | None
    split: str | None
    interval: Interval | None


def tidy(text: str) -> str:
    """Text without outer spaces, and with accents composed, which macOS stores apart."""
    return unicodedata.normalize('NFC', text).strip()


def _name(header: str) -> str:
    name = plain_name(re.sub(r'[(\[] *frames? *[)\]]', ' frame', header, flags=re.IGNORECASE))
    return next((ours for ours, others in _SYNONYMS.items() if re.fullmatch(others, name)), name)


def _open(path: Path) -> tuple[list[str], Iterator[Row]]:
    def is_header(names: set[str]) -> bool:
        return 'path' in names and bool(names & {'label', 'group', 'split'})

    return open_table(path, is_header, _name, 'path, and label, group or split')


def is_manifest(path: Path) -> bool:
    """Whether a table lists recordings, and not points."""
    try:
        names = set(map(_name, _open(path)[0]))
    except (ValueError, OSError):  # By its name, so that its fault is reported as a manifest's.
        return path.stem.lower() in ('manifest', 'labels', 'annotations')
    return 'x' not in names


def read_manifest(path: Path) -> list[ManifestRow]:
    """The rows of a table with a ``path`` column."""
    header, lines = _open(path)
    names = list(map(_name, header))
    written, numbers, rows = dict(zip(names, header, strict=True)), Numbers(), []
    ends = ('start_frame', 'end_frame') if 'start_frame' in written else ('start', 'end')
    timed = bool(written.keys() & {'start', 'end', 'start_frame', 'end_frame'})
    if timed and not written.keys() >= {*ends, 'label'}:
        raise ValueError('intervals need label, and start and end or start_frame and end_frame')
    for line, cells in lines:
        row = dict(zip(names, map(tidy, cells), strict=False))
        for column in written.keys() & {'path', 'label', 'group', 'split'}:
            if not row.get(column):
                raise ValueError(f'line {line} has no {written[column]}')
        if 'split' in row and row['split'].casefold() not in SPLIT_NAMES:
            raise ValueError(f'line {line} has the split {row["split"]!r}: use train, val or test')
        interval = None
        if timed:
            start, end = (
                as_seconds(numbers.parse([row.get(x, '')], [line], x), written[x])[0] for x in ends
            )
            if not (start <= end and np.isfinite([start, end]).all()):
                raise ValueError(f'line {line} needs a start, and an end that is not before it')
            interval = Interval(float(start), float(end), ends[0] == 'start_frame')
        split = SPLIT_NAMES.get(row.get('split', '').casefold())
        rows.append(
            ManifestRow(line, row['path'], row.get('label'), row.get('group'), split, interval)
        )
    if not rows:
        raise ValueError('it lists no recordings')
    _require_one_spelling((row.line, row.label) for row in rows)
    _require_one_spelling((row.line, row.group) for row in rows)
    return rows


def _require_one_spelling(cells: Iterable[tuple[int, str | None]]) -> None:
    """Or a slip would make two classes of one, or put a person on both sides of a split."""
    seen: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        if text is not None:
            first = seen.setdefault(loose(text), (line, text))
            if first[1] != text:
                raise ValueError(
                    f'line {first[0]} has {first[1]!r} and line {line} has {text!r}: spell them '
                    'alike, or more differently'
                )


def loose(text: str) -> str:
    """What names that people would take for the same have in common: ``'S07 '`` and ``'s7'``."""
    text = ' '.join(unicodedata.normalize('NFKC', text).casefold().split())
    return re.sub(r'(?<![\d.])0+(?=\d)|(?<=\d)[.,]0+$', '', text)
