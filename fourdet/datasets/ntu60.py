"""NTU RGB+D 60 (Shahroudy et al., 2016): 60 actions by 40 performers, from three depth cameras."""

from pathlib import Path
from typing import Any, Literal

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.benchmarks import NTU_FPS, NTU_NAME, ntu_frames
from fourdet.io.listing import find_named
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo
from .locating import SECOND_COPY

_TRAINING_PERFORMERS = {1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38}
_TRAINING_CAMERAS = {2, 3}
_FULL_SIZE = {
    'cross-subject': {'train': 40_320, 'test': 16_560, 'all': 56_880},
    'cross-view': {'train': 37_920, 'test': 18_960, 'all': 56_880},
}


@DATASETS.register_module()
class NTU60(VideoDataset):
    """NTU RGB+D 60: 60 actions by 40 performers. Each video's group is its performer.

    It reads folders of masked depth images, or the published ``.npz`` files.

    Args:
        protocol: Whether the splits divide the performers (``'cross-subject'``) or the cameras
            (``'cross-view'``).
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = NTU60(pipeline, split='test', protocol='cross-view')  # doctest: +SKIP

    Paper:
        Shahroudy et al., 2016. NTU RGB+D: A Large Scale Dataset for 3D Human Activity Analysis.
        https://arxiv.org/abs/1604.02808
    """

    folder = 'ntu60'
    layout = 'folders like S001C001P001R001A001 of MDepth-*.png, or such .npz files'
    published_drops_short = True
    classes = (
        'drink', 'eat', 'brush teeth', 'brush hair', 'drop', 'pick up', 'throw', 'sit down',
        'stand up', 'clap', 'read', 'write', 'tear paper', 'jacket on', 'jacket off', 'shoe on',
        'shoe off', 'glasses on', 'glasses off', 'hat on', 'hat off', 'cheer', 'wave',
        'kick something', 'reach into pocket', 'hop', 'jump', 'phone call', 'use phone', 'type',
        'point', 'selfie', 'check watch', 'rub hands', 'nod/bow', 'shake head', 'wipe face',
        'salute', 'palms together', 'cross hands', 'sneeze/cough', 'stagger', 'fall', 'headache',
        'chest pain', 'backache', 'neckache', 'nausea', 'fan self', 'punch/slap', 'kick person',
        'push', 'pat back', 'point at person', 'hug', 'give object', 'touch pocket', 'handshake',
        'walk towards', 'walk apart',
    )  # fmt: skip

    def __init__(
        self,
        *args: Any,
        protocol: Literal['cross-subject', 'cross-view'] = 'cross-subject',
        **kwargs: Any,
    ) -> None:
        if protocol not in _FULL_SIZE:
            raise FourdetError(
                f'NTU60 has no protocol {protocol!r}. Choose from {list(_FULL_SIZE)}.'
            )
        self.protocol = protocol
        super().__init__(*args, **kwargs)

    @property
    def splits_share_groups(self) -> bool:  # type: ignore[override]
        return self.protocol == 'cross-view'

    @property
    def metainfo(self) -> dict[str, Any]:
        return {**super().metainfo, 'protocol': self.protocol}

    def list_videos(self) -> list[VideoInfo]:
        videos, _ = self._search()
        return [info for info, split in videos if self.split in (split, 'all')]

    def known_files(self) -> dict[Path, str | None]:
        videos, left_out = self._search()
        return left_out | dict.fromkeys(info.sources[0] for info, _ in videos)

    def _search(self) -> tuple[list[tuple[VideoInfo, str]], dict[Path, str]]:
        """Return all videos with their splits, and the reason for each path that is left out."""
        found: dict[str, tuple[VideoInfo, str]] = {}
        left_out = {}
        for match, path in find_named(self.data_root, NTU_NAME):
            name, camera, performer, action = match[1].upper(), *map(int, match.groups()[1:])
            trains = performer in _TRAINING_PERFORMERS
            if self.protocol == 'cross-view':
                trains = camera in _TRAINING_CAMERAS
            if not 1 <= action <= 60:
                left_out[path] = 'the actions above 60 belong to NTU RGB+D 120'
            elif name in found and not path.suffix:  # Prefer an .npz file, which reads faster.
                left_out[path] = SECOND_COPY
            else:
                if name in found:
                    left_out[found[name][0].sources[0]] = SECOND_COPY
                info = VideoInfo(name, action - 1, performer, path)
                found[name] = info, 'train' if trains else 'test'
        return [found[name] for name in sorted(found)], left_out

    def full_size(self) -> int:
        return _FULL_SIZE[self.protocol][self.split]

    def read_video(self, info: VideoInfo) -> Video:
        assert info.path is not None
        return Video.from_frames(ntu_frames(info.path), fps=NTU_FPS)
