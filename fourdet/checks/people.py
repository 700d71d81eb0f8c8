"""Finds the people that the paths of recordings name."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from fourdet.io.spelling import spelling_key

PERSON_WORDS = (
    'subject', 'subj', 'sub', 'sbj', 'person', 'participant', 'user', 'performer', 'actor',
    'volunteer', 'signer', 'patient', 'player', 'worker', 'operator', 'child',
)  # fmt: skip
"""Before a number, these name a person."""
PERSON_LETTERS = ('p', 's', 'u')
"""These mostly do. In NTU's ``S001C001P001`` the person is P, so it comes first."""
CASE_CHANGE = r'(?-i:(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z])(?=[A-Z][a-z]))'
"""Matches between the words of ``annaWave`` and of ``AWave``."""
_LONGEST_NAME = 4  # In words.


def words_of(text: str) -> list[str]:
    """The runs of letters and of digits in a name, in lower case and without leading zeros."""
    return [spelling_key(word) for word in re.findall(r'[^\W\d_]+|\d+', text)]


def group_key(group: Any) -> str:
    """Equal for the spellings of one group, such as ``'Subject_07'`` and ``'subject7'``."""
    return ' '.join(words_of(spelling_key(str(group)))) or str(group)


def person_in(path: str, prefix: str) -> str | None:
    """The first place in a path where a number follows the prefix, such as ``'subject3'``."""
    gap = '' if len(prefix) == 1 else '[ _.#-]?'
    start = rf'(?:(?<![^\W\d_])|{CASE_CHANGE})'
    match = re.search(rf'{start}{re.escape(prefix)}{gap}(\d+)', path, re.IGNORECASE)
    return match and f'{prefix}{int(match[1])}'


def possible_groups(path: str, group: Any, label: str | None) -> Iterator[str]:
    """The keys of the groups that a recording may belong to.

    A recording without a group may still name a known person in its path. A bare number counts
    only where it is unlikely to be the number of a take: as a folder, at the start of the file's
    name, or with three digits.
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
        for length in range(1, _LONGEST_NAME + 1)
    ]
    named = {' '.join(run) for run in runs if not all(map(str.isdecimal, run))}
    named = (named | set(numbers)) - {group_key(label)}
    if own is None:
        yield from named
    else:  # One pattern reads subject07 as the group 07, and another as subject07.
        yield own
        yield from (key for key in named if key.endswith(f' {own}') or own.endswith(f' {key}'))
