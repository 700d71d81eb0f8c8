"""Finds the person in each recording's path, and stops to ask the user if that is ambiguous."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from fourdet.checks.people import CASE_CHANGE, PERSON_LETTERS, PERSON_WORDS, person_in, words_of
from fourdet.datasets.catalog import Entry
from fourdet.datasets.manifest import SPLIT_NAMES
from fourdet.errors import FourdetError
from fourdet.runtime.tasks import Task

# Words that often occur in file names, and are not people's names.
_COMMON_WORDS = {
    'take', 'trial', 'rep', 'repetition', 'run', 'try', 'attempt', 'rec', 'recording', 'sample',
    'example', 'clip', 'video', 'seq', 'sequence', 'scan', 'scene', 'drive', 'capture', 'log',
    'file', 'data', 'point', 'points', 'cloud', 'depth', 'frames', 'session', 'day', 'batch',
    'part', 'new', 'old', 'more', 'extra', 'again', 'copy', 'backup', 'final', 'first', 'second',
    'third', 'later', 'long', 'short', 'slow', 'normal', 'fast', 'left', 'right', 'near', 'far',
    *SPLIT_NAMES,
}  # fmt: skip
_ID_WORDS = {'id', 'pid', 'sid', 'uid', *PERSON_WORDS}
_LONG_NUMBER = 100  # A number this large is more likely a person's ID than the number of a take.

_YEAR, _MONTH, _DAY = r'(?:19|20)\d\d', r'(?:0[1-9]|1[0-2])', r'(?:[0-2]\d|3[01])'
_MONTH_NAME = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)'
_DATE = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR} (?P<a>[-_./ ]?) {_MONTH} (?P=a) {_DAY}  # 2024-05-01, 20240501
        | {_YEAR} (?P<b>[-.]) \d\d? (?P=b) \d\d?  # 2024-5-1
        | {_DAY} (?P<c>[-_. ]?) {_DAY} (?P=c) {_YEAR}  # 01.05.2024
        | \d\d? [-_ ]? {_MONTH_NAME} [-_ ]? {_YEAR}  # 1May2024
        | {_YEAR} - {_MONTH}
    )(?: [-_T ]? [0-2]\d (?: (?P<d>[-_.:]?) [0-5]\d (?P=d) | [-.:h]? ) [0-5]\d Z? )?  # The time.
    (?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_MEASURE = re.compile(r'\d+(?:\.\d+)?(?:[cm]?m|deg|fps|hz)(?![a-z])', re.IGNORECASE)
_WORD = re.compile(rf'\d+|[^\W\d_](?:(?!{CASE_CHANGE})[^\W\d_])*')
# Where a name occurs in a path: how many parts from the end, its kind (a word, a code or a number),
# and its position among the names of that kind in that part.
_Place = tuple[int, str, int]
_OR_NO_GROUPS = 'If they are not people, give --no-groups.'


def find_group_prefix(entries: Sequence[Entry], task: Task, has_pattern: bool) -> str | None:
    """Return the word that precedes a person's number in every path, such as ``'subject'``.

    Args:
        has_pattern: Whether the labels come from a pattern or a manifest, rather than the folders.

    Raises:
        FourdetError: If the paths seem to name people in some other way.
    """
    labels_videos = task.labelled == 'videos'
    holds_out = task.labelled is not None  # Without labels there is no test, so nothing can leak.
    undated = [_blanked(_DATE, entry.name) for entry in entries]
    for prefix in (*PERSON_WORDS, *PERSON_LETTERS):
        people = [person_in(entry.name, prefix) for entry in entries]
        distinct = set(people) - {None}
        if people != [person_in(text, prefix) for text in undated]:
            continue  # The number is a date, as in user_20240501.
        # s1, s2 and so on, with one recording each, are more likely samples than subjects.
        if len(distinct) < 2 or (prefix in PERSON_LETTERS and len(distinct) == len(entries)):
            continue
        if labels_videos and people == [person_in(entry.label or '', prefix) for entry in entries]:
            if has_pattern:
                continue
            raise _folders_are_people(entries)
        if None not in people:
            return prefix
        if holds_out and (prefix in PERSON_WORDS or 2 * people.count(None) < len(people)):
            named = next(x for x, person in zip(entries, people, strict=True) if person)
            raise FourdetError(
                f'{named.name} names a person, but {entries[people.index(None)].name} does not. '
                'Rename such recordings, leave them out with --exclude, or give every recording a '
                'group with --pattern or a '
                f'manifest. {_OR_NO_GROUPS}'
            )
    are_dated = all(_DATE.search(entry.label or '') for entry in entries)
    if labels_videos and not has_pattern and are_dated:  # As in anna_2024-05-01/1.npy.
        raise _folders_are_people(entries)
    if holds_out:
        _ask_about_other_names(entries, labels_videos)
    return None


def _folders_are_people(entries: Sequence[Entry]) -> FourdetError:
    return FourdetError(
        f'The folders {sorted({str(x.label) for x in entries})[:3]} look like people, but they '
        'would be used as the classes. Show where the class and the person are in a path with '
        f"--pattern, such as '{{label}}/{{group}}/*'. {_OR_NO_GROUPS}"
    )


def _ask_about_other_names(entries: Sequence[Entry], labels_videos: bool) -> None:
    """Raise an error if the same names recur at one place in the paths, as people's names do."""
    if not labels_videos:  # A folder's name is then not a class, and may be a person.
        entries = [replace(entry, label=None) for entry in entries]
    places: dict[_Place, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for place, found in _possible_names(entry).items():
            places[place][found[0].casefold()].append(entry)
    for place, by_value in sorted(places.items(), key=lambda item: _rank(item[1])):
        recurring = {
            x: some for x, some in by_value.items() if _recurs(x, some, place, labels_videos)
        }
        if len(recurring) > 1 and 2 * sum(map(len, recurring.values())) > len(entries):
            example, *_ = next(iter(recurring.values()))
            pattern = _pattern(example, _possible_names(example)[place])
            how = f'or with --pattern {pattern!r}' if pattern else 'that has a group column'
            raise FourdetError(
                f'The paths seem to name people, such as {sorted(recurring)[:3]} in '
                f'{example.name}. One person must not be in both the training and the test split, '
                f'so identify the people with a manifest {how}. {_OR_NO_GROUPS}'
            )


def _possible_names(entry: Entry) -> dict[_Place, re.Match]:
    """Find the words, numbers and codes such as ``id3`` in a path that could name a person."""
    suffix = PurePosixPath(entry.name).suffix if entry.path.is_file() else ''
    text = _blanked(_DATE, entry.name.removesuffix(suffix))
    for start, stop in _label_spans(text, entry.label):
        text = text[:start] + ' ' * (stop - start) + text[stop:]
    skipped = {*_COMMON_WORDS, *words_of(entry.label or '')}
    names: dict[_Place, re.Match] = {}
    for depth, part in enumerate(reversed(list(re.finditer('[^/]+', text)))):
        words = list(_WORD.finditer(_blanked(_MEASURE, text), *part.span()))
        has_two_numbers = sum(word[0].isdecimal() for word in words) > 1
        found: dict[str, list[re.Match]] = defaultdict(list)
        for before, word in zip([None, *words], words, strict=False):
            if not word[0].isdecimal():
                if word[0].casefold() not in skipped:
                    found['word'].append(word)
                continue
            prefix = before[0].casefold() if before else ''
            # A number after "take", or the only one at the end of a file's name, counts takes.
            is_last = not depth and word is words[-1] and not has_two_numbers
            if prefix in _COMMON_WORDS - {'point'} or (is_last and prefix not in _ID_WORDS):
                continue
            if before and (before.end() == word.start() or prefix in _ID_WORDS):
                found['code'] += re.compile('.+').finditer(text, before.start(), word.end())
            else:
                found['number'].append(word)
        names |= {(depth, kind, n): x for kind, some in found.items() for n, x in enumerate(some)}
    return names


def _blanked(regex: re.Pattern, text: str) -> str:
    """Replace each match with spaces, so that the rest of the text keeps its positions."""
    return regex.sub(lambda match: re.sub('[^/]', ' ', match[0]), text)


def _label_spans(path: str, label: str | None) -> Iterator[tuple[int, int]]:
    """Yield the span of the label's first occurrence in each part of the path."""
    if not (words := re.findall(r'[^\W_]+', label or '')):
        return
    spelled = r'[\s_.-]?'.join(map(re.escape, words))
    whole = rf'(?:(?<![^\W\d_])|{CASE_CHANGE}){spelled}(?:(?![^\W\d_])|{CASE_CHANGE})'
    if spelled[-1].isdecimal():
        whole = rf'(?<!\d){whole}(?!\d)'
    # A label of four or more letters may also be part of a word, as in annawave1.
    readings = [whole, spelled] if re.fullmatch(r'\D{4,}', label or '') else [whole]
    for part in re.finditer('[^/]+', path):
        matches = (re.compile(x, re.IGNORECASE).search(path, *part.span()) for x in readings)
        if match := next(filter(None, matches), None):
            yield match.span()


def _rank(values: Iterable[str]) -> int:
    """Rank values by how likely they name people: words, codes, long numbers, letters, others."""
    value = max(values, key=len)
    if value.isdecimal():
        return 2 if int(value) >= _LONG_NUMBER else 4
    return 1 if not value.isalpha() else 0 if len(value) > 1 else 3


def _recurs(value: str, entries: list[Entry], place: _Place, labels_videos: bool) -> bool:
    if labels_videos:
        labels = [tuple(x.labels) for x in entries]
        is_take = value.isdecimal() and not place[0] and len(set(labels)) == len(labels)
        return len(set(labels)) > 1 and not is_take
    return len(entries) > 1


def _pattern(entry: Entry, person: re.Match) -> str | None:
    """Suggest a ``--pattern`` for this entry, or None if no pattern could isolate the person."""
    pattern, wildcards = entry.name, {person.span(): '{group}'}
    for start, stop in _label_spans(_blanked(_DATE, entry.name), entry.label):
        # Another spelling of the label, such as sit_down for "sit down", would not match it.
        if entry.name[start:stop].casefold() == str(entry.label).casefold():
            wildcards[start, stop] = '{label}'
    for (start, stop), wildcard in sorted(wildcards.items(), reverse=True):
        pattern = pattern[:start] + wildcard + pattern[stop:]
    # Keep the wildcards and the separators, and replace everything else with *.
    pieces = re.split(r'([/\s_.-]|\{(?:label|group)\})', pattern)
    pattern = ''.join(x if place % 2 or not x else '*' for place, x in enumerate(pieces))
    touching = r'\*\{group|group\}\*'
    if pattern.count('{label}') == 1:  # A second occurrence would show where the label ends.
        touching += r'|\}\{|\*\{label|label\}\*'
    return None if re.search(touching, pattern) else pattern
