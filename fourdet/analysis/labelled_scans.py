"""Writes a segmenter's predictions as PLY, LAS or SemanticKITTI label files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib.colors import to_rgb

from fourdet import __version__
from fourdet.io.atomic import atomic_path
from fourdet.io.columns import RGB
from fourdet.io.decoding import library
from fourdet.io.label_maps import LabelMap
from fourdet.io.outputs import check_output
from fourdet.io.paging import release_pages
from fourdet.io.sidecars import FRAME_FOLDERS
from fourdet.io.sources import reading
from fourdet.labels import IGNORE_LABEL
from fourdet.runtime import Inferencer
from fourdet.visualization.canvas import class_color

_LAS_STEPS = 2**30
# LAS 1.4 reserves these values of its classification field, and leaves 64 to 255 to its users.
_LAS_RESERVED_CLASSES = {8, 12, *range(23, 64)}
_LAS_USER_CLASSES = range(64, 256)
_LAS_NEVER_CLASSIFIED, _LAS_UNCLASSIFIED = 0, 1


@dataclass(frozen=True)
class LabelledScan:
    """One frame's valid points, with their classes.

    Attributes:
        number: The frame's number in the recording.
        xyz: ``[m, 3]`` float64, in world coordinates if the recording has poses.
        predicted: The ``[m]`` predicted class indices, with -1 for no class.
        truth: The ``[m]`` true class indices, or None if the recording has no labels.
        predicted_for_file: ``[n]`` predictions for all points in the frame's file, in its order.
        warnings: The warnings that inference gave about the recording.
    """

    number: int
    xyz: np.ndarray
    predicted: np.ndarray
    truth: np.ndarray | None
    predicted_for_file: np.ndarray
    warnings: Sequence[str] = ()


def labelled_scans(inferencer: Inferencer, result: dict[str, Any]) -> Iterator[LabelledScan]:
    """Read the input of a semantic segmenter's result again, and yield each frame with labels."""
    recording = inferencer.read_again(result, labelled=None)
    video, label_map = recording.video, inferencer.spec.label_map
    for frame, number in enumerate(result['frames']):
        rows, every, truth = video.rows(frame), result['pred_point_labels'][frame], None
        if video.point_labels is not None:
            truth = label_map.classes_of(video.point_labels[rows], ignore_unknown=True)
        xyz = video[frame][:, :3] + recording.origin
        predicted = every[recording.input_rows[rows]]
        yield LabelledScan(number, xyz, predicted, truth, every, result.get('warnings', ()))
        release_pages(video.points)


def drive_name(path: str | Path) -> str:
    """The name of a drive, such as ``08`` for ``sequences/08`` or ``sequences/08/velodyne``."""
    path = Path(path).expanduser().absolute()
    if path.is_dir():
        return path.parent.name if path.name.lower() in FRAME_FOLDERS else path.name
    return path.stem


def scans_folder(out: Path, drive: str, kind: str) -> Path:
    """The folder for a drive's labelled files. The ``label`` format uses SemanticKITTI's layout."""
    return out / 'sequences' / drive / 'predictions' if kind == 'label' else out / drive


def write_scan(scan: LabelledScan, label_map: LabelMap, kind: str, out: Path, drive: str) -> None:
    """Write a ``'ply'``, ``'las'`` or ``'label'`` file into the drive's folder under ``out``."""
    path = scans_folder(out, drive, kind) / f'{scan.number:06}.{kind}'
    check_output(path)
    with atomic_path(path) as temporary, reading(path), temporary.open('wb') as stream:
        _WRITERS[kind](scan, label_map, stream)


def _ids(classes: np.ndarray, label_map: LabelMap, none: int = IGNORE_LABEL) -> np.ndarray:
    return np.array([*label_map.written_ids, none], np.int16)[classes]


def _fields(scan: LabelledScan, label_map: LabelMap) -> dict[str, np.ndarray]:
    """The ``[m]`` values that each point has besides xyz. The colours match the pictures."""
    labels = [*range(len(label_map.classes)), IGNORE_LABEL]
    palette = (255 * np.array([to_rgb(class_color(label)) for label in labels])).round()
    fields = dict(zip(RGB, palette.astype('u1')[scan.predicted].T, strict=True))
    fields['label'] = _ids(scan.predicted, label_map)
    if scan.truth is not None:
        is_wrong = (scan.truth != IGNORE_LABEL) & (scan.truth != scan.predicted)
        fields |= {'truth': _ids(scan.truth, label_map), 'error': is_wrong.astype('u1')}
    return fields


def _headers(scan: LabelledScan, label_map: LabelMap) -> dict[str, str]:
    """The class names and any warnings, each as one line of ASCII for a file's header."""
    legend = dict(zip(label_map.written_ids, label_map.classes, strict=True))
    headers = {'classes': legend, 'warnings': scan.warnings}
    return {name: json.dumps(value) for name, value in headers.items() if value}


def _write_label(scan: LabelledScan, label_map: LabelMap, stream: BinaryIO) -> None:
    # In SemanticKITTI, 0 means unlabelled. The upper 16 bits hold an instance, and must stay 0.
    ids = _ids(scan.predicted_for_file, label_map, 0)
    stream.write(ids.view(np.uint16).astype('<u4').tobytes())


def _write_ply(scan: LabelledScan, label_map: LabelMap, stream: BinaryIO) -> None:
    plyfile = library('plyfile')
    columns = {**dict(zip('xyz', scan.xyz.T, strict=True)), **_fields(scan, label_map)}
    layout = [(name, values.dtype) for name, values in columns.items()]
    records = np.rec.fromarrays(list(columns.values()), dtype=layout)
    element = plyfile.PlyElement.describe(records, 'vertex')
    comments = [f'{name} {text}' for name, text in _headers(scan, label_map).items()]
    plyfile.PlyData([element], comments=comments).write(stream)


def _las_classes(label_map: LabelMap) -> list[int]:
    """Each class's value in LAS's ``classification`` field, which is a single byte.

    The classes keep their numbers if LAS allows all of them, as it does for data that was labelled
    by its standard. Otherwise they take the user-definable values in order, as far as those reach.
    """
    ids = label_map.written_ids
    if all(0 <= id_ <= 255 and id_ not in _LAS_RESERVED_CLASSES for id_ in ids):
        return ids
    return [*_LAS_USER_CLASSES, *[_LAS_UNCLASSIFIED] * len(ids)][: len(ids)]


def _write_las(scan: LabelledScan, label_map: LabelMap, stream: BinaryIO) -> None:
    laspy = library('laspy')
    xyz, fields = scan.xyz, _fields(scan, label_map)
    header = laspy.LasHeader(version='1.4', point_format=7)
    header.generating_software = f'fourdet {__version__}'
    header.global_encoding.wkt = True  # Point formats 6 to 10 require this flag.
    extra: Sequence[str] = [name for name in fields if name not in RGB]
    header.add_extra_dims([laspy.ExtraBytesParams(name, fields[name].dtype) for name in extra])
    for number, (name, text) in enumerate(_headers(scan, label_map).items(), 1):
        header.vlrs.append(laspy.VLR('fourdet', number, name, text.encode()))
    if len(xyz):
        header.offsets = xyz.min(axis=0).round()
        header.scales = [max(1e-3, 2 * np.ptp(xyz, axis=0).max() / _LAS_STEPS)] * 3
    data = laspy.LasData(header)
    data.x, data.y, data.z = xyz.T
    for name, values in fields.items():
        data[name] = values if name in extra else 257 * values.astype('u2')
    # Return numbers count from 1, and each point is the only return of its pulse.
    data.return_number = data.number_of_returns = np.ones(len(xyz), 'u1')
    classes = np.array([*_las_classes(label_map), _LAS_NEVER_CLASSIFIED], 'u1')
    data.classification = classes[scan.predicted]
    data.write(stream, do_compress=False)


_WRITERS = {'ply': _write_ply, 'las': _write_las, 'label': _write_label}
