"""SHREC'17 (De Smedt et al., 2017): 14 hand gestures, each with one finger or the whole hand."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io.benchmarks import SHREC_POINTS, cut_shrec_hands, shrec_points
from fourdet.io.listing import find_first, find_named, read_list
from fourdet.registry import DATASETS

from .hands import HandDataset
from .info import VideoInfo
from .locating import SECOND_COPY

_GESTURES = (
    'grab', 'tap', 'expand', 'pinch', 'rotate clockwise', 'rotate counter-clockwise',
    'swipe right', 'swipe left', 'swipe up', 'swipe down', 'swipe X', 'swipe +', 'swipe V', 'shake',
)  # fmt: skip
_VIDEOS = r'gesture_\d+'
_FULL_SIZE = {'train': 1960, 'test': 840, 'all': 2800}


@DATASETS.register_module()
class SHREC17(HandDataset):
    """SHREC'17: 2,800 hand gestures. Each video's group is its subject.

    It reads ``Processed_SHREC2017`` if that folder exists, and otherwise the depth images.

    Args:
        num_classes: 14 for the gestures alone, or 28 to also tell one finger from the whole hand.
        coordinates: ``'image'`` gives points as (column, row, depth), which the published models
            take. ``'metric'`` gives x, y and z in the camera's coordinates.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = SHREC17(pipeline, split='test', num_classes=14)  # doctest: +SKIP

    Paper:
        De Smedt et al., 2017. SHREC'17 Track: 3D Hand Gesture Recognition Using a Depth and
        Skeletal Dataset.
    """

    folder = 'shrec17'
    layout = 'train_gestures.txt, and gesture_1/... or Processed_SHREC2017/'
    stored_points = SHREC_POINTS
    list_names, video_folders = r'(backup_)?(train|test)_gestures\.txt', _VIDEOS

    def __init__(self, *args: Any, num_classes: int = 28, **kwargs: Any) -> None:
        if num_classes not in (14, 28):
            raise FourdetError(f'num_classes must be 14 or 28 for SHREC17, got {num_classes!r}.')
        ways = [''] if num_classes == 14 else [' (one finger)', ' (whole hand)']
        self.classes = [gesture + way for gesture in _GESTURES for way in ways]
        super().__init__(*args, **kwargs)

    def list_split(self, split: str) -> list[VideoInfo]:
        listing = find_first(self.data_root, rf'{split}_gestures\.txt', _VIDEOS)
        if listing is None:
            return []
        # In the copy that `fourdet download` fetches, only the backup of the list is complete.
        if (whole := listing.with_name(f'backup_{listing.name}')).is_file():
            listing = whole
        processed = find_first(self.data_root, 'Processed_SHREC2017', _VIDEOS) or listing.parent
        videos = []
        for row in read_list(listing, r'\s+'.join([r'([1-9]\d*)'] * 7), '1 1 2 1 1 1 77'):
            gesture, finger, subject, trial, label14, label28, length = map(int, row.groups())
            name = f'gesture_{gesture}/finger_{finger}/subject_{subject}/essai_{trial}'
            path = processed / name / 'pts_label.npy'
            if not path.exists() and (listing.parent / name).exists():
                path = listing.parent / name
            label = label14 if len(self.classes) == 14 else label28
            videos.append(VideoInfo(name, label - 1, subject, path, (0, length)))
        return videos

    def known_files(self) -> dict[Path, str | None]:
        known = super().known_files()
        # Where a gesture's processed arrays are read, count its depth images as one folder.
        read = {parent for path in known if path.exists() for parent in path.parents}
        names = {path.name for path in read}
        for _, folder in find_named(self.data_root, _VIDEOS):
            if folder not in read and folder.name in names:
                known[folder] = SECOND_COPY
        return known

    def full_size(self) -> int:
        return _FULL_SIZE[self.split]

    def cut_hands(self, info: VideoInfo, frames: Sequence[int]) -> list[np.ndarray]:
        assert info.path is not None
        return cut_shrec_hands(info.path, frames)

    def to_metric(self, pixels: np.ndarray) -> np.ndarray:
        return shrec_points(pixels)
