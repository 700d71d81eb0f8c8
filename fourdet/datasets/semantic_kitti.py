"""SemanticKITTI (Behley et al., 2019): lidar drives with a label for every point."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.label_maps import LabelMap
from fourdet.io.listing import find_named
from fourdet.io.sidecars import CALIBRATION, lacks_lidar_calibration
from fourdet.io.sources import reading
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo
from .locating import SECOND_COPY, warn_of_size

_TRAINING, _TESTING = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10], list(range(11, 22))
_DRIVES = {
    'train': _TRAINING,
    'val': [8],
    'trainval': sorted([*_TRAINING, 8]),
    'test': _TESTING,
    'all': list(range(22)),
}
_FULL_SCANS = {'train': 19_130, 'val': 4_071, 'trainval': 23_201, 'test': 20_351, 'all': 43_552}
_STATIC = {
    'car': [10], 'bicycle': [11], 'motorcycle': [15], 'truck': [18], 'other-vehicle': [20, 13, 16],
    'person': [30], 'bicyclist': [31], 'motorcyclist': [32], 'road': [40, 60], 'parking': [44],
    'sidewalk': [48], 'other-ground': [49], 'building': [50], 'fence': [51], 'vegetation': [70],
    'trunk': [71], 'terrain': [72], 'pole': [80], 'traffic-sign': [81],
}  # fmt: skip
_MOVING = {
    'car': [252], 'bicyclist': [253], 'person': [254], 'motorcyclist': [255],
    'other-vehicle': [259, 256, 257], 'truck': [258],
}  # fmt: skip
_UNLABELLED, _OTHER = [0, 1], [52, 99]


def _label_map(classes: dict[str, list[int]], ignored: list[int]) -> LabelMap:
    return LabelMap(list(classes), list(classes.values()), ignored)


LABEL_MAPS = {
    'single-scan': _label_map(
        {name: ids + _MOVING.get(name, []) for name, ids in _STATIC.items()}, _UNLABELLED + _OTHER
    ),
    'multi-scan': _label_map(
        _STATIC | {f'moving-{name}': ids for name, ids in _MOVING.items()}, _UNLABELLED + _OTHER
    ),
    'moving': _label_map(
        {
            'static': [9, *_OTHER, *(id_ for ids in _STATIC.values() for id_ in ids)],
            'moving': [251, *(id_ for ids in _MOVING.values() for id_ in ids)],
        },
        _UNLABELLED,
    ),
}
"""The classes of the benchmark's three tasks."""


@DATASETS.register_module()
class SemanticKITTI(VideoDataset):
    """SemanticKITTI as downloaded. Each drive, such as ``'08'``, is one video and one group.

    The scans are moved into world coordinates by their poses. Their only channel, ``intensity``,
    is the lidar's remission. The ``test`` drives, 11 to 21, have no labels.

    Args:
        pipeline, split, data_root: As for :class:`VideoDataset`.
        label_map: ``'single-scan'`` for 19 classes, ``'multi-scan'`` for 25 with moving ones, or
            ``'moving'`` for static and moving. None reads no labels, for pre-training.

    Example:
        >>> dataset = SemanticKITTI(pipeline, split='val', label_map='multi-scan')  # doctest: +SKIP

    Paper:
        Behley et al., 2019. SemanticKITTI: A Dataset for Semantic Scene Understanding of LiDAR
        Sequences.
        https://arxiv.org/abs/1904.01416
    """

    folder = 'semantickitti'
    layout = 'folders like sequences/00/velodyne'
    splits = tuple(_DRIVES)
    reader: RecordingReader = RecordingReader(
        channels=('intensity',),
        poses=True,
        bin_columns=4,
        bin_dtype='float32',
        pose_scale=1.0,
        nominal_calibration=True,
    )

    def __init__(
        self,
        pipeline: Sequence[Any],
        split: str = 'train',
        data_root: str | Path | None = None,
        *,
        label_map: str | None = 'single-scan',
        **kwargs: Any,
    ) -> None:
        if label_map not in (None, *LABEL_MAPS):
            raise FourdetError(
                f'There is no label_map {label_map!r}. Choose from {list(LABEL_MAPS)}.'
            )
        self.label_map = LABEL_MAPS[label_map] if label_map else None
        self.classes = self.label_map.classes if self.label_map else ()
        super().__init__(pipeline, split, data_root, **kwargs)

    @property
    def metainfo(self) -> dict[str, Any]:
        ids = {'label_ids': self.label_map.merged_ids} if self.label_map else {}
        return {**super().metainfo, **ids}

    def reader_settings(self) -> Any:
        return [self.reader.to_settings(), self.label_map and self.label_map.label_ids]

    def list_videos(self) -> list[VideoInfo]:
        videos = []
        for drive, left_out in self.known_files().items():
            if not left_out and int(drive.name) in _DRIVES[self.split]:
                _check_calibration(drive / CALIBRATION[0])
                videos.append(VideoInfo(drive.name, None, drive.name, drive))
        scans = sum(len(list((info.sources[0] / 'velodyne').glob('*.bin'))) for info in videos)
        if videos and scans != _FULL_SCANS[self.split]:
            warn_of_size(self, scans, _FULL_SCANS[self.split], 'scans')
        return videos

    def known_files(self) -> dict[Path, str | None]:
        known: dict[Path, str | None] = {}
        for _, drive in find_named(self.data_root, r'\d\d'):
            if int(drive.name) not in _DRIVES['all']:
                known[drive] = 'SemanticKITTI has only the drives 00 to 21'
            elif not (drive / 'velodyne').is_dir():
                known[drive] = 'there is no velodyne folder (unpack all archives into one folder)'
            else:
                taken = (path.name for path, left_out in known.items() if not left_out)
                known[drive] = SECOND_COPY if drive.name in taken else None
        return known

    def read_video(self, info: VideoInfo) -> Video:
        label_map = None if int(info.name) in _TESTING else self.label_map
        video = self.reader.read(info.path, labelled=bool(label_map)).video
        if label_map is None or video.point_labels is None:
            return video
        with reading(info.path):
            return dataclasses.replace(video, point_labels=label_map.classes_of(video.point_labels))


def _check_calibration(path: Path) -> None:
    if not path.is_file():
        raise FourdetError(f"{path} is missing. Unpack KITTI's calibration into the same folder.")
    if lacks_lidar_calibration(path):
        message = f"{path} has no line 'Tr:', so KITTI's nominal lidar mounting is used instead."
        print_log(message, 'current', logging.WARNING)
