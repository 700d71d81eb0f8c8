"""Finds out who is in each recording from its path, or asks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from fourdet.checks.people import PERSON_LETTERS, PERSON_WORDS, person_in, words_of
from fourdet.datasets.catalog import Entry
from fourdet.errors import FourdetError
from fourdet.io.manifest import SPLIT_NAMES

# Words of file names that are not a person's name.
_COMMON_WORDS = {
    'take', 'trial', 'rep', 'repetition', 'run', 'try', 'attempt', 'rec', 'recording', 'sample',
    'example', 'clip', 'video', 'seq', 'sequence', 'scan', 'scene', 'drive', 'capture', 'log',
    'file', 'data', 'point', 'points', 'cloud', 'depth', 'frames', 'session', 'day', 'batch',
    'part', 'new', 'old', 'more', 'extra', 'again', 'copy', 'backup', 'final', 'first', 'second',
    'third', 'later', 'long', 'short', 'slow', 'normal', 'fast', 'left', 'right', 'near', 'far',
    *SPLIT_NAMES,
}  # fmt: skip
_OR_NO_GROUPS = 'If they are not people, give --no-groups.'


def find_group_prefix(entries: Sequence[Entry], task: str, has_pattern: bool) -> str | None:
    """The word that comes before a person's number in every path, such as ``'subject'``.

    Where names seem to tell people apart in another way, it raises an error that asks.

    Args:
        has_pattern: The labels come from a pattern or a manifest, and not from the folders.
    """
    for prefix in (*PERSON_WORDS, *PERSON_LETTERS):
        people = [person_in(entry.name, prefix) for entry in entries]
        distinct = set(people) - {None}
        # s1, s2 and so on, with one recording each, are more likely samples than subjects.
        if len(distinct) < 2 or (prefix in PERSON_LETTERS and len(distinct) == len(entries)):
            continue
        if task == 'classification' and people == [
            person_in(entry.label or '', prefix) for entry in entries
        ]:
            if has_pattern:
                continue
            raise FourdetError(
                f'The folders {sorted({str(x.label) for x in entries})[:3]} look like people, and '
                'would be taken for the classes. Say where the class and the person are with '
                f"--pattern, such as '{{label}}/{{group}}/*'. {_OR_NO_GROUPS}"
            )
        if None not in people:
            return prefix
        if task != 'pretraining' and (
            prefix in PERSON_WORDS or 2 * people.count(None) < len(people)
        ):
            named = next(x for x, person in zip(entries, people, strict=True) if person)
            raise FourdetError(
                f'{named.name} names a person, and {entries[people.index(None)].name} does not. '
                'Rename or --exclude such recordings, or give each its group with --pattern or a '
                f'manifest. {_OR_NO_GROUPS}'
            )
    if task != 'pretraining':  # It holds nothing out, so nothing can leak.
        _ask_about_other_names(entries, task)
    return None


def _ask_about_other_names(entries: Sequence[Entry], task: str) -> None:
    """Stop if one place in the paths has values that come back with several classes."""
    places: dict[tuple[int, int], dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for place, value in _possible_names(entry, task == 'classification'):
            places[place][value].append(entry)
    for place, by_value in places.items():
        recurring = {x: some for x, some in by_value.items() if _recurs(x, some, place, task)}
        if len(recurring) > 1 and 2 * sum(map(len, recurring.values())) > len(entries):
            value, (example, *_) = next(iter(recurring.items()))
            raise FourdetError(
                f'The paths seem to name people, such as {sorted(recurring)[:3]} in '
                f'{example.name}. Nobody should be on both sides of the split, so say where the '
                f'person is with a manifest or with --pattern {_pattern(example, value)!r}. '
                f'{_OR_NO_GROUPS}'
            )


def _possible_names(entry: Entry, has_label: bool) -> Iterator[tuple[tuple[int, int], str]]:
    """Words and numbers of a path, by their part's distance from its end and their own place."""
    path = PurePosixPath(entry.name)
    parts = [*path.parts[:-1], path.stem if entry.path.is_file() else path.name]
    skipped = {*_COMMON_WORDS, *words_of(entry.label or '' if has_label else '')}
    for depth, part in enumerate(reversed(parts)):
        if re.search(r'(?<!\d)(19|20)\d\d', part):  # A date.
            continue
        fields = [field for field in re.split(r'[\s_-]+', part) if field]
        fields = [field for field in fields if not {*words_of(field)} <= skipped - _COMMON_WORDS]
        for place, field in enumerate(fields):
            is_counted = place and fields[place - 1].casefold() in _COMMON_WORDS - {'point'}
            if field.isdecimal():
                # The last number of a file's name, or one after "take", counts the takes.
                if not is_counted and (depth or place < len(fields) - 1):
                    yield (depth, place), field
            elif (name := re.fullmatch(r'([^\W\d_]{2,})\d*', field)) and (
                name[1].casefold() not in skipped
            ):
                yield (depth, place), name[1]


def _recurs(value: str, entries: list[Entry], place: tuple[int, int], task: str) -> bool:
    if task == 'classification':
        labels = [x.label or tuple(name for _, name in x.intervals) for x in entries]
        is_take = value.isdecimal() and not place[0] and len(set(labels)) == len(labels)
        return len(set(labels)) > 1 and not is_take
    return len(entries) > 1


def _pattern(entry: Entry, person: str) -> str:
    """A ``--pattern`` that finds this person, and the label, in this entry's path."""
    pattern = entry.name
    for text, wildcard in (entry.label, '{label}'), (person, '{group}'):
        if text:
            around = rf'(?<![^\W\d_]){re.escape(text)}(?![^\W\d_])'
            pattern = re.sub(around, wildcard, pattern, count=1)
    # Beside the two wildcards, only the separators stay.
    pieces = re.split(r'(/|[\s_.-]?\{(?:label|group)\}[\s_.-]?)', pattern)
    return ''.join(x if place % 2 or not x else '*' for place, x in enumerate(pieces))
