"""HOI4D (Liu et al., 2022): egocentric hand-object videos with an action label for each frame."""

from pathlib import Path
from typing import Any

import h5py

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.formats.hdf5 import h5_array, read_h5_row
from fourdet.io.listing import find_named
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo
from .locating import SECOND_COPY

_TRAINING_VIDEOS, _TEST_VIDEOS = 2971, 892
_LABELLED_FILES, _TEST_FILE = r'train\d\.h5', r'test_wolabel\.h5'
_FPS = 7.5  # A video has 150 frames and lasts 20 seconds.


@DATASETS.register_module()
class HOI4D(VideoDataset):
    """HOI4D: egocentric videos in which each frame shows one of 19 actions.

    It reads the action segmentation challenge's ``.h5`` files, one video at a time.

    Args:
        val_videos: How many of the last labelled videos form the split ``'val'``, since the test
            labels are not public. The others form ``'train'``, and ``'trainval'`` has both.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = HOI4D(pipeline, split='val')  # doctest: +SKIP

    Paper:
        Liu et al., 2022. HOI4D: A 4D Egocentric Dataset for Category-Level Human-Object
        Interaction.
        https://arxiv.org/abs/2203.01577
    """

    folder = 'hoi4d'
    layout = 'train1.h5 to train4.h5, and test_wolabel.h5'
    splits = ('train', 'val', 'trainval', 'test')
    classes = tuple(f'action {number}' for number in range(19))  # The files have no names.

    def __init__(self, *args: Any, val_videos: int = 500, **kwargs: Any) -> None:
        self.val_videos = val_videos
        super().__init__(*args, **kwargs)

    def list_videos(self) -> list[VideoInfo]:
        files = self._find(_TEST_FILE if self.split == 'test' else _LABELLED_FILES)
        videos = [
            VideoInfo(f'{stem}/{row}', path=path, part=row)
            for stem, path in sorted(files.items())
            for row in range(self._count_rows(path))
        ]
        if not videos or self.split in ('trainval', 'test'):
            return videos
        if not 0 < self.val_videos < len(videos):
            raise FourdetError(
                f'val_videos must be between 1 and {len(videos) - 1}, because {self.data_root} has '
                f'{len(videos)} labelled videos. It is {self.val_videos}.'
            )
        return videos[-self.val_videos :] if self.split == 'val' else videos[: -self.val_videos]

    def known_files(self) -> dict[Path, str | None]:
        pattern = f'{_LABELLED_FILES}|{_TEST_FILE}'
        named = {path: SECOND_COPY for _, path in find_named(self.data_root, pattern)}
        return named | dict.fromkeys(self._find(pattern).values())

    def _find(self, pattern: str) -> dict[str, Path]:
        """Return the matching files by name. Of several with one name, take the shallowest."""
        files: dict[str, Path] = {}
        for _, path in find_named(self.data_root, pattern):
            files.setdefault(path.stem, path)
        return files

    def full_size(self) -> int:
        sizes = {'train': _TRAINING_VIDEOS - self.val_videos, 'val': self.val_videos}
        return {**sizes, 'trainval': _TRAINING_VIDEOS, 'test': _TEST_VIDEOS}[self.split]

    def read_video(self, info: VideoInfo) -> Video:
        with h5py.File(info.path, 'r', locking=False) as file:
            labels = None if self.split == 'test' else read_h5_row(file, 'label', info.part)
            frames, centers = (read_h5_row(file, key, info.part) for key in ('pcd', 'center'))
        return Video.from_frames(frames, fps=_FPS, frame_labels=labels, centers=centers)

    @staticmethod
    def _count_rows(path: Path) -> int:
        try:
            with h5py.File(path, 'r', locking=False) as file:
                return len(h5_array(file, 'pcd'))
        except (OSError, KeyError, ValueError) as error:
            raise FourdetError(
                f"Cannot read the array 'pcd' of {path}: {error}. If the file is truncated or "
                'damaged, copy it again.'
            ) from error
