"""Synthia 4D (Ros et al., 2016; Liu et al., 2019): rendered drives with a label for each point."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from fourdet.io import Video
from fourdet.io.depth import Intrinsics
from fourdet.io.formats.npy import read_npz
from fourdet.io.formats.png import read_image
from fourdet.io.listing import find_first, find_named, read_list
from fourdet.ops import farthest_point_sample
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo
from .locating import SECOND_COPY, warn_of_size

VIEWS = ('Omni_B', 'Omni_F', 'Omni_L', 'Omni_R')
_DROPPED_IDS = (1, 13, 14)  # The sky, and two ids that no class has.
_REACH = 25.0
_KEPT_AT_RANDOM = 1 / 16
_NUM_POINTS = 16_384
_PREFIX = 'SYNTHIA-SEQS-'
_SEQUENCE = rf'{_PREFIX}(\d\d-[A-Z]+)'
_FRAME_OR_SEQUENCE = rf'{_SEQUENCE}(?:-(\d+)\.npz)?'
_EVERY_TOWN = ('DAWN', 'FALL', 'NIGHT', 'SUMMER', 'WINTER')
_TRAINING = {
    '01': (*_EVERY_TOWN, 'WINTERNIGHT'),
    '02': (*_EVERY_TOWN, 'RAINNIGHT', 'SOFTRAIN'),
    '04': (*_EVERY_TOWN, 'RAINNIGHT', 'SOFTRAIN', 'WINTERNIGHT'),
}
_SEQUENCES = {
    'train': [f'{town}-{weather}' for town in _TRAINING for weather in _TRAINING[town]],
    'val': ['05-FOG'],
    'test': ['06-SPRING', '06-SUNSET'],
}
_SEQUENCES['trainval'] = _SEQUENCES['train'] + _SEQUENCES['val']
_FULL_FRAMES = {'train': 19_888, 'val': 815, 'trainval': 20_703, 'test': 1_886}
_RAW_IDS = (*range(2, 13), 15)
_FPS = 5.0


def convert_frame(sequence: Path, number: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Convert one frame's images to points, in the format of the published ``.npz`` files.

    Returns:
        ``pc`` and ``rgb`` as ``[n, 3]``, Synthia's own label ids as ``semantic`` ``[n]``, and the
        camera's position as ``center`` ``[3]``.
    """
    focal, cx, cy = np.loadtxt(sequence / 'CameraParams/intrinsics.txt', encoding='utf-8-sig')[:3]
    camera = Intrinsics(-focal, focal, cx, cy)  # Synthia's x points left.
    views = []
    for view in VIEWS:
        name = f'Stereo_Left/{view}/{number:06d}'
        pose = np.loadtxt(sequence / f'CameraParams/{name}.txt', encoding='utf-8-sig')
        pose = pose.reshape(4, 4, order='F')
        rgb, depth, ids = (
            read_image(sequence / f'{kind}/{name}.png') for kind in ('RGB', 'Depth', 'GT/LABELS')
        )
        metres = np.atleast_3d(depth)[..., -1] / 100
        rows, columns = np.indices(metres.shape).reshape(2, -1)
        center = -pose[:3, 3]  # The last view's camera position becomes the frame's centre.
        points = camera.unproject(columns, rows, metres.ravel()) @ pose[:3, :3].T + center
        views.append((points, rgb.reshape(-1, 3), np.atleast_3d(ids)[..., 0].ravel()))
    points, rgb, ids = map(np.concatenate, zip(*views, strict=True))

    near = (np.abs(points - center) < _REACH).all(axis=1)
    kept = np.flatnonzero(near & ~np.isin(ids, _DROPPED_IDS))
    if count := int(len(kept) * _KEPT_AT_RANDOM):
        # Far surfaces cover few pixels, so their points are more likely to be kept.
        distances = np.linalg.norm(points[kept] - center, axis=1)
        kept = rng.choice(kept, count, replace=False, p=distances / distances.sum())
    if len(kept) > _NUM_POINTS:
        kept = kept[farthest_point_sample(torch.from_numpy(points[kept])[None], _NUM_POINTS)[0]]
    return {'pc': points[kept], 'rgb': rgb[kept] / 255, 'semantic': ids[kept], 'center': center}


@DATASETS.register_module()
class Synthia4D(VideoDataset):
    """Synthia 4D: the rendered drives of Ros et al. (2016), with 12 point classes.

    It reads the converted ``.npz`` frames if they exist, and otherwise converts the rendered
    images. Each sequence, such as ``'05-FOG'``, is one video and one group. The video has the
    frames that ``<split>_raw.txt`` lists, or all frames if there is no such file. The channels are
    red, green and blue. It takes the arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = Synthia4D(pipeline, split='trainval')  # doctest: +SKIP

    Paper:
        Liu, Yan and Bohg, 2019. MeteorNet: Deep Learning on Dynamic 3D Point Cloud Sequences.
        https://arxiv.org/abs/1910.09165
    """

    folder = 'synthia4d'
    layout = 'files like SYNTHIA-SEQS-01-DAWN-000000.npz, or folders like SYNTHIA-SEQS-01-DAWN'
    splits = tuple(_SEQUENCES)
    synthetic = True
    channels = ('red', 'green', 'blue')
    classes = (
        'building', 'road', 'sidewalk', 'fence', 'vegetation', 'pole', 'car', 'traffic sign',
        'pedestrian', 'bicycle', 'lane marking', 'traffic light',
    )  # fmt: skip

    def list_videos(self) -> list[VideoInfo]:
        videos = self._videos_of(self.split)
        frames = sum(len(info.part) for info in videos)
        if videos and frames != _FULL_FRAMES[self.split]:
            warn_of_size(self, frames, _FULL_FRAMES[self.split], 'frames')
        return videos

    def known_files(self) -> dict[Path, str | None]:
        # The list for trainval repeats those for train and val, so it matters only if it is in use.
        splits = ('trainval', 'test') if self.split == 'trainval' else ('train', 'val', 'test')
        videos = [info for split in splits for info in self._videos_of(split)]
        frames = {(info.name, number) for info in videos for number in info.part}
        names = {info.name for info in videos}
        known: dict[Path, str | None] = {}
        for match, path in find_named(self.data_root, _FRAME_OR_SEQUENCE):
            name = match[1].upper()
            is_read = (name, int(match[2])) in frames if match[2] else name in names
            known[path] = SECOND_COPY if is_read else 'it is in none of the published splits'
        lists = find_named(self.data_root, rf'({"|".join(self.splits)})_raw\.txt', skip=_SEQUENCE)
        read = [*(path for _, path in lists), *(path for info in videos for path in info.sources)]
        return known | dict.fromkeys(read)

    def _videos_of(self, split: str) -> list[VideoInfo]:
        converted: dict[str, dict[int, Path]] = defaultdict(dict)
        raw: dict[str, Path] = {}
        for match, path in find_named(self.data_root, _FRAME_OR_SEQUENCE):
            if match[2]:
                converted[match[1].upper()].setdefault(int(match[2]), path)
            else:
                raw.setdefault(match[1].upper(), path)
        listed = self._listed_frames(split)
        videos = []
        for name in _SEQUENCES[split]:
            folder = None if name in converted else raw.get(name)
            images = folder.glob(f'Depth/Stereo_Left/{VIEWS[0]}/[0-9]*.png') if folder else ()
            present = set(converted.get(name, ())) | {int(image.stem) for image in images}
            if numbers := sorted(present if listed is None else present & listed[name]):
                files = [] if folder else [converted[name][number] for number in numbers]
                videos.append(VideoInfo(name, None, name, folder, numbers, tuple(files)))
        return videos

    def read_video(self, info: VideoInfo) -> Video:
        if info.path is None:
            frames = list(map(self._read_converted, info.files))
        else:
            frames = [convert_frame(info.path, number, info.rng(number)) for number in info.part]
        labels = np.full(2**16, -1)
        labels[list(_RAW_IDS)] = range(len(_RAW_IDS))
        return Video.from_frames(
            (np.hstack([frame['pc'], frame['rgb']]) for frame in frames),
            timestamps=np.array(info.part) / _FPS,
            point_labels=[labels[frame['semantic']] for frame in frames],
            centers=np.stack([frame['center'] for frame in frames]),
        )

    def _listed_frames(self, split: str) -> dict[str, set[int]] | None:
        listing = find_first(self.data_root, rf'{split}_raw\.txt', skip=_SEQUENCE)
        if listing is None:
            return None
        listed = defaultdict(set)
        example = 'SYNTHIA-SEQS-05-FOG/point_clouds/000752.ply …'
        for row in read_list(listing, rf'{_SEQUENCE}/point_clouds/(\d+)\.ply(?:\s.*)?', example):
            listed[row[1]].add(int(row[2]))
        return listed

    @staticmethod
    def _read_converted(path: Path) -> dict[str, np.ndarray]:
        try:
            stored = read_npz(path, ['pc', 'rgb', 'semantic', 'center'])
            return {key: np.asarray(array) for key, array in stored.items()}
        except (ValueError, OSError) as error:  # Say which of the sequence's many files failed.
            raise ValueError(f'{path}: {error}') from error
