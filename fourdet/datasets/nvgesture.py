"""NvGesture (Molchanov et al., 2016): 25 hand gestures in a car simulator."""

from collections.abc import Sequence

import numpy as np

from fourdet.io import read_movie
from fourdet.io.benchmarks import NVGESTURE_FRAMES, largest_component, nvgesture_points, pixels_of
from fourdet.io.decoding import library
from fourdet.io.listing import find_first, read_list
from fourdet.registry import DATASETS

from .hands import HandDataset
from .info import VideoInfo

_FULL_SIZE = {'train': 1050, 'test': 482, 'all': 1532}
_NAME = r'(?P<name>class_\d+/subject(?P<subject>\d+)_r\d+\w*)'
_RAW_LINE = (
    rf'path:\./Video_data/{_NAME}\s+depth:sk_depth:(?P<start>\d+):(?P<stop>\d+)\s.*'
    r'label:(?P<label>[1-9]\d*)'
)
_PROCESSED_LINE = rf'\d+\s+.*/(?P<stem>(?:train|test)/{_NAME}/\S+)\.npy\s+(?P<label>\d+)'


@DATASETS.register_module()
class NvGesture(HandDataset):
    """NvGesture: 25 hand gestures in a car simulator. Each video's group is its subject.

    It reads PointLSTM's ``Processed`` folder if that exists, and otherwise the depth movies. The
    labels come from the lists, because 23 videos are stored in another class's folder.

    Args:
        coordinates: ``'image'`` gives points as (column, row, depth), which the published models
            take. ``'metric'`` gives x, y and z in the camera's coordinates.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = NvGesture(pipeline, split='test')  # doctest: +SKIP

    Paper:
        Molchanov et al., 2016. Online Detection and Classification of Dynamic Hand Gestures with
        Recurrent 3D Convolutional Neural Network.
    """

    folder = 'nvgesture'
    layout = 'nvgesture_train_correct_cvpr2016_v2.lst and Video_data/, or Processed/'
    stored_points = 512
    list_names = r'(train|test)_depth_list\.txt|nvgesture_(train|test)_correct_cvpr2016_v2\.lst'
    video_folders = r'class_\d+'
    classes = (
        'hand left', 'hand right', 'hand up', 'hand down', 'two fingers left', 'two fingers right',
        'two fingers up', 'two fingers down', 'click index', 'call someone', 'open hand',
        'shake hand', 'show index', 'show two fingers', 'show three fingers', 'push up',
        'push down', 'push out', 'pull in', 'rotate clockwise', 'rotate counter-clockwise',
        'push two fingers away', 'close hand twice', 'thumb up', 'OK',
    )  # fmt: skip

    def list_split(self, split: str) -> list[VideoInfo]:
        videos = []
        if listing := find_first(self.data_root, rf'{split}_depth_list\.txt'):
            example = '0 ./Nvidia/Processed/train/class_01/subject3_r0/sk_depth.avi/0000_….npy 0'
            for row in read_list(listing, _PROCESSED_LINE, example):
                path = listing.parent / f'{row["stem"]}_pts.npy'
                label, subject = int(row['label']), int(row['subject'])
                videos.append(VideoInfo(row['name'], label, subject, path, (0, NVGESTURE_FRAMES)))
        elif listing := find_first(self.data_root, rf'nvgesture_{split}_correct_cvpr2016_v2\.lst'):
            example = 'path:./Video_data/class_01/subject3_r0 depth:sk_depth:146:226 … label:1'
            for row in read_list(listing, _RAW_LINE, example):
                path = listing.parent / 'Video_data' / row['name'] / 'sk_depth.avi'
                label, subject = int(row['label']) - 1, int(row['subject'])
                frames = int(row['start']), int(row['stop'])
                videos.append(VideoInfo(row['name'], label, subject, path, frames))
        return videos

    def full_size(self) -> int:
        return _FULL_SIZE[self.split]

    def cut_hands(self, info: VideoInfo, frames: Sequence[int]) -> list[np.ndarray]:
        assert info.path is not None
        cv2, hands = library('cv2'), []
        for depth in read_movie(info.path, *info.part)[list(frames)]:
            _, near = cv2.threshold(depth, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
            hands.append(pixels_of(depth, cv2.erode(largest_component(near), np.ones((3, 3)))))
        return hands

    def to_metric(self, pixels: np.ndarray) -> np.ndarray:
        return nvgesture_points(pixels)
