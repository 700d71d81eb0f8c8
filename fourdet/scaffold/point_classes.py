"""Finds the classes of labelled points, and reads the ``--label-map`` that names them."""

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fourdet.datasets.catalog import Entry
from fourdet.datasets.semantic_kitti import LABEL_MAPS
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import plain_name
from fourdet.io.label_maps import LabelMap
from fourdet.io.listing import clean_name, spelling_key, without_invisible
from fourdet.io.paging import in_blocks
from fourdet.io.sources import reading
from fourdet.io.tables import find_row, open_text, split_line
from fourdet.labels import IGNORE_LABEL

NAMED_MAPS = {
    'semantickitti': LABEL_MAPS['single-scan'],
    'semantickitti-multi-scan': LABEL_MAPS['multi-scan'],
    'semantickitti-moving': LABEL_MAPS['moving'],
}
_MOST_CLASSES = 256
_ROAD = 40
_NO_CLASS = ('', 'ignore', 'ignored', 'unlabeled', 'unlabelled', 'null', '~')
_ID_HEADER = re.compile(r'(raw_?|label_?|class_?)?(id|number)')
_NAME_HEADER = re.compile(r'(label|class)?_?name|class|label')
_WHOLE = re.compile(r'-?[0-9]{1,5}([.,]0+)?')
_LARGEST_ID = 2**15 - 1


def find_label_map(name: str) -> LabelMap:
    """Read the label map in this file, or look up the benchmark of this name."""
    if (path := Path(name).expanduser()).is_file():
        return read_label_map(path)
    if name.casefold() not in NAMED_MAPS:
        raise FourdetError(
            f'--label-map {name} is neither a file nor one of {", ".join(NAMED_MAPS)}.'
        )
    return NAMED_MAPS[name.casefold()]


def point_classes(
    entries: Sequence[Entry],
    reader: RecordingReader,
    ignored: Sequence[int],
    label_map: LabelMap | None,
    remarks: list[str],
) -> dict[str, Any]:
    """Return the ``classes``, ``label_ids`` and ``ignore_labels`` for a dataset's config."""
    stored = _stored_ids(entries, reader) - {IGNORE_LABEL, *ignored}
    if label_map is None:
        if _ROAD in stored and stored <= NAMED_MAPS['semantickitti'].known_ids:
            remarks.append(
                "The labels look like SemanticKITTI's, in which 0 means unlabelled. If they are, "
                'give --label-map semantickitti'
            )
        label_map = LabelMap(list(map(str, sorted(stored))), sorted(stored))
    if unlisted := sorted(stored - label_map.known_ids):
        remarks.append(
            f'Warning: the label map does not list {unlisted}, so points with those labels are '
            'ignored'
        )
    # Drop a class if --ignore-label covers all its numbers, but keep one that is merely absent.
    merged = [[id_ for id_ in ids if id_ not in ignored] for ids in label_map.merged_ids]
    classes = {name: ids for name, ids in zip(label_map.classes, merged, strict=True) if ids}
    absent = [name for name, ids in classes.items() if stored.isdisjoint(ids)]
    if not 2 <= (present := len(classes) - len(absent)) <= _MOST_CLASSES:
        raise FourdetError(
            f'The points have {present:,} different labels, and semantic segmentation needs 2 to '
            f'{_MOST_CLASSES}. Check that the label column holds classes, and that --label-map '
            'and --ignore-label are right.'
        )
    if absent:
        remarks.append(f'The classes {absent} have no points in these recordings')
    return {
        'classes': list(classes),
        'label_ids': [ids if len(ids) > 1 else ids[0] for ids in classes.values()],
        'ignore_labels': list(dict.fromkeys([*ignored, *label_map.ignored, *unlisted])),
    }


def _stored_ids(entries: Sequence[Entry], reader: RecordingReader) -> set[int]:
    """Collect the labels of all points. A sample could miss one, which would then stop training."""
    reader, seen = dataclasses.replace(reader, channels=(), poses=False), np.zeros(2**16, bool)
    for entry in entries:
        labels = reader.read(entry.path, labelled=True).video.point_labels
        for block in in_blocks(np.asarray(labels)):
            seen[block] = True
    return set(np.flatnonzero(seen).astype(np.int16).tolist())


def read_label_map(path: Path) -> LabelMap:
    """Read a table of ``id,name``, a YAML or JSON mapping of the same, or SemanticKITTI's YAML.

    Numbers with the same name are merged. Those with no name, or named ``unlabeled``, are ignored.
    """
    with reading(path), open_text(path) as stream:
        text = without_invisible(stream.read())
        is_table = path.suffix.lower() not in ('.yaml', '.yml', '.json')
        return _merged(_table_pairs(text) if is_table else _mapping_pairs(_load(text, path)))


def _table_pairs(text: str) -> Iterator[tuple[str, str]]:
    def place_of(header: re.Pattern, cells: list[str]) -> int | None:
        return next((n for n, x in enumerate(cells) if header.fullmatch(plain_name(x))), None)

    def is_header(cells: list[str]) -> bool:
        return None not in (place_of(_ID_HEADER, cells), place_of(_NAME_HEADER, cells))

    lines = text.split('\n')
    if not (found := find_row(lines, is_header)):
        raise ValueError(
            f'it needs a header row with the columns id and name, but it begins {lines[0][:80]!r}'
        )
    start, delimiter = found
    header = split_line(lines[start], delimiter)
    places = [place_of(title, header) or 0 for title in (_ID_HEADER, _NAME_HEADER)]
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = split_line(line, delimiter)
        if len(cells) > len(header) or line.count('"') % 2:
            raise ValueError(
                f'line {number} does not fit the columns {header}. Check its quotes and separators'
            )
        if cells and cells != header:
            cells += [''] * len(header)
            yield cells[places[0]], cells[places[1]]


class _TextLoader(yaml.BaseLoader):
    """Keeps a name such as ``no`` as text, and refuses a key that comes twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        return _without_repeats(self.construct_pairs(node, deep))


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f'it lists {repeated[0]!r} twice')
    return dict(pairs)


def _load(text: str, path: Path) -> Any:
    try:
        if path.suffix.lower() == '.json':
            return json.loads(text, object_pairs_hook=_without_repeats)
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, TypeError) as error:
        raise ValueError(f'it is not valid YAML ({" ".join(str(error).split())})') from None


def _mapping_pairs(mapping: Any) -> list[tuple[str, str]]:
    if isinstance(mapping, dict) and 'learning_map' in mapping:
        return _benchmark_pairs(mapping)
    if not isinstance(mapping, dict) or any(isinstance(x, dict | list) for x in mapping.values()):
        raise ValueError("it must give each number a name, as in '10: car'")
    return [(id_, '' if name is None else str(name)) for id_, name in mapping.items()]


def _benchmark_pairs(config: dict) -> list[tuple[str, str]]:
    """List the (number, name) pairs of SemanticKITTI's YAML by class, the main number first."""
    try:
        own = {str(label): str(id_) for label, id_ in config['learning_map_inv'].items()}
        ignored = {str(k) for k, v in config['learning_ignore'].items() if str(v).lower() == 'true'}
        labels = {id_: str(label) for id_, label in config['learning_map'].items()}
        ids = sorted(labels, key=lambda id_: (int(labels[id_]), id_ != own[labels[id_]]))
        return [(x, '' if labels[x] in ignored else config['labels'][own[labels[x]]]) for x in ids]
    except (KeyError, AttributeError, TypeError) as error:
        raise ValueError(
            f"it has a learning_map, but another entry of SemanticKITTI's format is missing or "
            f'malformed: {error}'
        ) from None


def _merged(pairs: Iterable[tuple[str, str]]) -> LabelMap:
    names: dict[int, str] = {}
    spellings: dict[str, str] = {}
    for text, name in pairs:
        if not _WHOLE.fullmatch(text) or abs(id_ := int(re.split('[.,]', text)[0])) > _LARGEST_ID:
            raise ValueError(
                f'the id of {name!r} must be a whole number up to 32,767, but it is {text!r}'
            )
        name = '' if clean_name(name).casefold() in _NO_CLASS else clean_name(name)
        if names.setdefault(id_, name) != name:
            raise ValueError(f'it gives the id {id_} two names, {names[id_]!r} and {name!r}')
        if (first := spellings.setdefault(spelling_key(name.rstrip('.,;')), name)) != name:
            raise ValueError(
                f'the names {first!r} and {name!r} are almost the same. To merge the two classes, '
                'spell them alike'
            )
    ids = {name: [id_ for id_ in names if names[id_] == name] for name in names.values()}
    ignored = ids.pop('', [])
    if not ids:
        raise ValueError('none of its ids has a class name')
    return LabelMap(list(ids), list(ids.values()), ignored)
