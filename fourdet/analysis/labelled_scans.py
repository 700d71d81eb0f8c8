"""A segmenter's answer as files that other programs open: PLY, LAS and SemanticKITTI's labels."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from fourdet.io.atomic import atomic_path
from fourdet.io.columns import RGB
from fourdet.io.label_maps import LabelMap
from fourdet.io.libraries import library
from fourdet.io.outputs import check_output
from fourdet.io.paging import release_pages
from fourdet.io.sidecars import FRAME_FOLDERS
from fourdet.io.sources import reading
from fourdet.labels import IGNORE_LABEL
from fourdet.runtime import Inferencer
from fourdet.visualization.canvas import class_color

_LAS_STEPS = 2**30


@dataclass(frozen=True)
class LabelledScan:
    """One frame's valid points, with their classes.

    Attributes:
        number: The frame's own.
        xyz: ``[m, 3]`` float64, in the world's coordinates if the recording has poses.
        predicted, truth: ``[m]`` classes, or -1. ``truth`` is None for an unlabelled recording.
        predicted_for_file: ``[n]`` for all the points in the frame's file, in their order.
        warnings: Of the result.
    """

    number: int
    xyz: np.ndarray
    predicted: np.ndarray
    truth: np.ndarray | None
    predicted_for_file: np.ndarray
    warnings: Sequence[str] = ()


def labelled_scans(inferencer: Inferencer, result: dict[str, Any]) -> Iterator[LabelledScan]:
    """Read the input of a semantic segmenter's result again, and join the two."""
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
    """Such as ``08``, for ``sequences/08`` and for ``sequences/08/velodyne``."""
    path = Path(path).expanduser().absolute()
    if path.is_dir():
        return path.parent.name if path.name.lower() in FRAME_FOLDERS else path.name
    return path.stem


def scans_folder(out: Path, drive: str, kind: str) -> Path:
    """Where a drive's labelled files go. The ``label`` format has SemanticKITTI's layout."""
    return out / 'sequences' / drive / 'predictions' if kind == 'label' else out / drive


def write_scan(scan: LabelledScan, label_map: LabelMap, kind: str, out: Path, drive: str) -> None:
    """Write a ``'ply'``, ``'las'`` or ``'label'`` file into the drive's folder under ``out``."""
    path = scans_folder(out, drive, kind) / f'{scan.number:06}.{kind}'
    check_output(path)
    with atomic_path(path) as temporary, reading(path), temporary.open('wb') as stream:
        if kind == 'label':  # The benchmark's 0 is "unlabeled".
            stream.write(_ids(scan.predicted_for_file, label_map, 0).astype('<u4').tobytes())
        else:
            _WRITERS[kind](scan.xyz, _fields(scan, label_map), _headers(scan, label_map), stream)


def _ids(classes: np.ndarray, label_map: LabelMap, none: int = IGNORE_LABEL) -> np.ndarray:
    return np.array([*label_map.written_ids, none], np.int16)[classes]


def _fields(scan: LabelledScan, label_map: LabelMap) -> dict[str, np.ndarray]:
    """The ``[m]`` values beside xyz. Colours are those of the pictures."""
    labels = [*range(len(label_map.classes)), IGNORE_LABEL]
    palette = (255 * np.array([to_rgb(class_color(label)) for label in labels])).round()
    fields = dict(zip(RGB, palette.astype('u1')[scan.predicted].T, strict=True))
    fields['label'] = _ids(scan.predicted, label_map)
    if scan.truth is not None:
        is_wrong = (scan.truth != IGNORE_LABEL) & (scan.truth != scan.predicted)
        fields |= {'truth': _ids(scan.truth, label_map), 'error': is_wrong.astype('u1')}
    return fields


def _headers(scan: LabelledScan, label_map: LabelMap) -> dict[str, str]:
    """The classes and any warnings, each as one line of ASCII."""
    legend = dict(zip(label_map.written_ids, label_map.classes, strict=True))
    headers = {'classes': legend, 'warnings': scan.warnings}
    return {name: json.dumps(value) for name, value in headers.items() if value}


def _write_ply(
    xyz: np.ndarray, fields: dict[str, np.ndarray], headers: dict[str, str], stream: Any
) -> None:
    plyfile = library('plyfile')
    columns = {**dict(zip('xyz', xyz.T, strict=True)), **fields}
    layout = [(name, values.dtype) for name, values in columns.items()]
    records = np.rec.fromarrays(list(columns.values()), dtype=layout)
    element = plyfile.PlyElement.describe(records, 'vertex')
    plyfile.PlyData([element], comments=[f'{name} {text}' for name, text in headers.items()]).write(
        stream
    )


def _write_las(
    xyz: np.ndarray, fields: dict[str, np.ndarray], headers: dict[str, str], stream: Any
) -> None:
    laspy = library('laspy')
    header = laspy.LasHeader(version='1.4', point_format=7)
    extra: Sequence[str] = [name for name in fields if name not in RGB]
    header.add_extra_dims([laspy.ExtraBytesParams(name, fields[name].dtype) for name in extra])
    for number, (name, text) in enumerate(headers.items(), 1):
        header.vlrs.append(laspy.VLR('fourdet', number, name, text.encode()))
    if len(xyz):
        header.offsets = xyz.min(axis=0).round()
        header.scales = [max(1e-3, 2 * np.ptp(xyz, axis=0).max() / _LAS_STEPS)] * 3
    data = laspy.LasData(header)
    data.x, data.y, data.z = xyz.T
    for name, values in fields.items():
        data[name] = values if name in extra else 257 * values.astype('u2')
    # LAS's own field holds one byte. Its 0 is "never classified".
    data.classification = np.where(fields['label'] > 255, 0, fields['label'].clip(0)).astype('u1')
    data.write(stream, do_compress=False)


_WRITERS = {'ply': _write_ply, 'las': _write_las}
