"""MSR-Action3D (Li, Zhang and Liu, 2010): 20 actions by 10 subjects, from a depth camera."""

from pathlib import Path

from fourdet.errors import FourdetError
from fourdet.io import (
    Intrinsics,
    RecordingReader,
    Video,
    depth_to_points,
    read_mat_depth,
    read_npz_frames,
    read_sdepth,
)
from fourdet.io.listing import find_named
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo
from .locating import SECOND_COPY

_FILE_NAME = r'(a(\d\d)_s(\d\d)_e\d\d)(?:_sdepth)?\.(?:bin|mat|npz)'
_SUBJECTS = {'train': range(1, 6), 'test': range(6, 11), 'all': range(1, 11)}
_FULL_SIZE = {'train': 270, 'test': 297, 'all': 567}
_FOCAL_LENGTH = 280.0
_FPS = 15.0


@DATASETS.register_module()
class MSRAction3D(VideoDataset):
    """MSR-Action3D: 20 actions by 10 subjects. Each video's group is its subject.

    It reads the original ``_sdepth.bin`` files, ``.mat`` files, or the published ``.npz`` files.
    It takes the arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = MSRAction3D(pipeline, split='test')  # doctest: +SKIP

    Paper:
        Li, Zhang and Liu, 2010. Action Recognition Based on a Bag of 3D Points.
    """

    folder = 'msr_action3d'
    layout = 'files like a01_s01_e01_sdepth.bin (or .mat, .npz)'
    published_drops_short = True
    reader = RecordingReader(_FPS, intrinsics=(_FOCAL_LENGTH, _FOCAL_LENGTH, 160, 120))
    classes = (
        'high arm wave', 'horizontal arm wave', 'hammer', 'hand catch', 'forward punch',
        'high throw', 'draw X', 'draw tick', 'draw circle', 'hand clap', 'two-hand wave',
        'side boxing', 'bend', 'forward kick', 'side kick', 'jogging', 'tennis swing',
        'tennis serve', 'golf swing', 'pick up and throw',
    )  # fmt: skip

    def list_videos(self) -> list[VideoInfo]:
        return [info for info in self._all_videos() if info.group in _SUBJECTS[self.split]]

    def known_files(self) -> dict[Path, str | None]:
        named = {path: SECOND_COPY for _, path in find_named(self.data_root, _FILE_NAME)}
        return named | dict.fromkeys(info.sources[0] for info in self._all_videos())

    def _all_videos(self) -> list[VideoInfo]:
        found: dict[str, VideoInfo] = {}
        for match, path in find_named(self.data_root, _FILE_NAME):
            name, action, subject = match[1].lower(), int(match[2]), int(match[3])
            if not 1 <= action <= len(self.classes) or subject not in _SUBJECTS['all']:
                raise FourdetError(
                    f'{path} does not belong to MSR-Action3D, which has actions 1 to 20 and '
                    'subjects 1 to 10. Move it out of the folder.'
                )
            # If a video is there in several formats, take the first.
            found.setdefault(name, VideoInfo(name, action - 1, subject, path))
        return [info for _, info in sorted(found.items())]

    def full_size(self) -> int:
        return _FULL_SIZE[self.split]

    def read_video(self, info: VideoInfo) -> Video:
        assert info.path is not None
        suffix = info.path.suffix.lower()
        if suffix == '.npz':
            return Video.from_frames(read_npz_frames(info.path, 'point_clouds'), fps=_FPS)
        depths = read_sdepth(info.path) if suffix == '.bin' else read_mat_depth(info.path, 'depth')
        _, height, width = depths.shape
        camera = Intrinsics(_FOCAL_LENGTH, _FOCAL_LENGTH, width / 2, height / 2)
        return Video.from_frames((depth_to_points(depth, camera) for depth in depths), fps=_FPS)
