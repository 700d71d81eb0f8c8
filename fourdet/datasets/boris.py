"""Reads the events that the annotation tool BORIS exports as the rows of a manifest.

An observation or its movie has the name of the recording. A behaviour is a label, and a subject is
a group.
"""

from collections import defaultdict
from collections.abc import Sequence

from fourdet.io.columns import plain_name
from fourdet.io.manifest import Cell

Row = dict[str, Cell]
_MEDIA = ('media_file_name', 'media_file_path', 'media_file', 'source')
_NOBODY = ('', 'no focal subject')


def boris_rows(headers: Sequence[str], table: list[list[Cell]]) -> tuple[list[Row], list[str]]:
    """Convert "aggregated events" or "tabular events" to rows with a start and an end.

    Returns:
        The rows, by a manifest's names for its columns, and warnings about what was left out.
    """
    names = list(map(plain_name, headers))
    rows, warnings, instants = [], [], []
    started: dict[tuple[str, ...], Row] = {}
    for cells in table:
        event = dict(zip(names, cells, strict=True))
        media = next((event[x] for x in _MEDIA if x in event and event[x].text), None)
        row = {'path': event.get('observation_id', media or cells[0]), 'label': event['behavior']}
        row['group'] = event.get('subject', Cell('', cells[0].line, 'Subject'))
        kind = next((event[x].text.upper() for x in ('status', 'behavior_type') if x in event), '')
        key = tuple(cell.text for cell in row.values())
        row |= {'media': media} if media else {}
        is_aggregated = event.keys() >= {'start', 'stop'}
        if kind == 'POINT' or (is_aggregated and event['start'].text == event['stop'].text):
            instants.append(row['label'].text)
        elif is_aggregated:
            rows.append(row | {'start': event['start'], 'end': event['stop']})
        elif 'time' not in event or kind not in ('START', 'STOP'):
            raise ValueError('it has no Start and Stop. In BORIS, export "aggregated events"')
        elif (key in started) == (kind == 'START'):
            raise ValueError(f'{row["label"]}, whose START and STOP events do not alternate')
        elif kind == 'START':
            started[key] = row | {'start': event['time']}
        else:
            rows.append(started.pop(key) | {'end': event['time']})
    for row in started.values():
        raise ValueError(f'{row["label"]}, which starts but never stops')
    if instants:
        if not rows:
            raise ValueError('it has only point events, but an action needs a start and a stop')
        warnings.append(
            f'left out {len(instants):,} point events of {sorted(set(instants))}, because they '
            'have no duration'
        )
    return _with_one_subject_each(rows, warnings), warnings


def _with_one_subject_each(rows: list[Row], warnings: list[str]) -> list[Row]:
    """Give all rows of an observation its subject, or drop the groups if there are no subjects."""
    subjects: dict[str, dict[str, Cell]] = defaultdict(dict)
    for row in rows:
        named = subjects[row['path'].text]
        if row['group'].text.casefold() not in _NOBODY:
            named.setdefault(row['group'].text, row['group'])
        if len(named) > 1:
            raise ValueError(
                f'the observation {row["path"].text!r} has the subjects {list(named)}, but a '
                'recording can have only one. In BORIS, export the events of one subject'
            )
    if not any(subjects.values()):
        return [{name: cell for name, cell in row.items() if name != 'group'} for row in rows]
    if unnamed := [observation for observation, named in subjects.items() if not named]:
        warnings.append(
            f'{len(unnamed):,} observations, such as {unnamed[0]!r}, have no subject and are '
            'treated as one more person. If they show someone in another split, scores will be '
            'too high'
        )
    for row in rows:
        nobody = row['group']._replace(text='No focal subject')
        row['group'] = next(iter(subjects[row['path'].text].values()), nobody)
    return rows
