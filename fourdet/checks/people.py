"""Recognises which person a recording's path refers to."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from fourdet.io.listing import spelling_key

PERSON_WORDS = (
    'subject', 'subj', 'sub', 'sbj', 'person', 'participant', 'user', 'performer', 'actor',
    'volunteer', 'signer', 'patient', 'player', 'worker', 'operator', 'child',
)  # fmt: skip
"""Words that name a person when a number follows them, as in ``subject3``."""
PERSON_LETTERS = ('p', 's', 'u')
"""Letters that usually do the same. ``p`` is first because it is the person in ``S001C001P001``."""
CASE_CHANGE = r'(?-i:(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z])(?=[A-Z][a-z]))'
"""A regular expression for the word boundary in names such as ``annaWave`` and ``AWave``."""
_MAX_WORDS_IN_NAME = 4


def words_of(text: str) -> list[str]:
    """Split a name into runs of letters and of digits, in lower case and without leading zeros."""
    return [spelling_key(word) for word in re.findall(r'[^\W\d_]+|\d+', text)]


def group_key(group: Any) -> str:
    """A key that is the same for all spellings of a group, such as Subject_07 and subject7."""
    return ' '.join(words_of(spelling_key(str(group)))) or str(group)


def person_in(path: str, prefix: str) -> str | None:
    """Return the first ``prefix`` and number in a path, such as ``'subject3'``, or None."""
    gap = '' if len(prefix) == 1 else '[ _.#-]?'
    start = rf'(?:(?<![^\W\d_])|{CASE_CHANGE})'
    match = re.search(rf'{start}{re.escape(prefix)}{gap}(\d+)', path, re.IGNORECASE)
    return match and f'{prefix}{int(match[1])}'


def possible_groups(path: str, group: Any, label: str | None) -> Iterator[str]:
    """Yield the keys of the groups that a recording may belong to.

    A recording without a group may still have a known person's name in its path. A number on its
    own only counts where it is unlikely to be the number of a take: as a folder's name, at the
    start of the file's name, or with at least three digits.

    Args:
        path: The recording's path.
        group: Its group, or None if it has none.
        label: Its class name, which is never taken for a person's name.
    """
    own = None if group is None else group_key(group)
    *folders, name = PurePosixPath(path).with_suffix('').parts
    numbers = [words[0] for words in map(words_of, folders) if len(words) == 1]
    numbers += words_of(name)[:1] if len(words_of(name)) > 1 else []
    numbers += [word for word in words_of(name) if word.isdecimal() and len(word) > 2]
    people = filter(None, (person_in(path, word) for word in (*PERSON_WORDS, *PERSON_LETTERS)))
    numbers += [words_of(person)[-1] for person in people]
    runs = [
        words[start : start + length]
        for part in (*folders, name)
        for words in (words_of(part), words_of(re.sub(CASE_CHANGE, ' ', part)))
        for start in range(len(words))
        for length in range(1, _MAX_WORDS_IN_NAME + 1)
    ]
    named = {' '.join(run) for run in runs if not all(map(str.isdecimal, run))}
    named = (named | set(numbers)) - {group_key(label)}
    if own is None:
        yield from named
    else:  # Depending on the file pattern, subject07 is read as the group 07 or as subject07.
        yield own
        yield from (key for key in named if key.endswith(f' {own}') or own.endswith(f' {key}'))
