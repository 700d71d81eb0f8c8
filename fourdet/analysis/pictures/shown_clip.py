"""Chooses one clip of a dataset, and draws panels of it."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import default_collate
from torch import Tensor

from fourdet.datasets import SimulatedPeople, VideoDataset
from fourdet.datasets.base import SeededIndex
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.models.embedders.base import anchor_stride
from fourdet.structures import Clip, Tokens
from fourdet.visualization.canvas import class_caption
from fourdet.visualization.clips import plot_panels
from fourdet.visualization.drawing import guess_vertical
from fourdet.visualization.panel import Panel

_SLOWEST, _FASTEST = 2.0, 30.0


def find_video(dataset: VideoDataset, video: str | None) -> int:
    """Find a video's position by its name, or else by its number. None means the first video."""
    names = [info.name for info in dataset.videos]
    if video in names:
        return names.index(video)
    if video is None or (video.isdecimal() and int(video) < len(names)):
        return int(video or 0)
    near = difflib.get_close_matches(video, names, n=1, cutoff=0)[0]
    raise FourdetError(
        f'The {dataset.split} split of {dataset.name} has no video {video!r}. Give a name such as '
        f'{near!r}, or a number from 0 to {len(names) - 1}.'
    )


def pick_clip(clips: range, number: int | None, video: str) -> int:
    """Return the dataset's index of a video's clip by its number. None means the middle clip."""
    if not clips:
        raise FourdetError(f'Video {video} is too short for a clip. Choose another with --video.')
    if number is not None and not 0 <= number < len(clips):
        raise FourdetError(
            f'--clip {number} does not exist. Video {video} has the clips 0 to {len(clips) - 1}.'
        )
    return clips[len(clips) // 2 if number is None else number]


def heading(dataset: VideoDataset | SimulatedPeople, text: str) -> str:
    """Make a picture's title, with a note if the data is synthetic or constructed."""
    mark = 'synthetic' if dataset.synthetic else 'constructed' if dataset.constructed else ''
    return f'{text} ({mark} data)' if mark else text


class ShownClip:
    """The clip at an index of the dataset, which belongs to the video at ``position``.

    Attributes:
        batch: The clip as a batch of one.
        points: ``[T, N, 3]`` as the model gets them.
        recorded: The same T frames as they are stored.
    """

    def __init__(self, dataset: VideoDataset, position: int, index: int, *seed: int) -> None:
        self._load(dataset, SeededIndex(index, (index, *seed)), dataset.load_video(position))

    def _load(self, dataset: VideoDataset | SimulatedPeople, index: int, video: Video) -> None:
        self.dataset, self.batch = dataset, default_collate([dataset[index]])
        self.sample, self.points = self.batch['data_samples'][0], self.batch['points'][0].numpy()
        self._frames = self.sample.frame_indices.numpy()
        self.recorded = [video[frame] for frame in self._frames]
        self._seconds = video.timestamps[self._frames]

    def as_clip(self, device: Any = 'cpu') -> Clip:
        """Convert to the ``Clip`` that an embedder takes."""
        tensors = {key: x for key, x in self.batch.items() if isinstance(x, Tensor)}
        return Clip.from_batch({key: value.to(device) for key, value in tensors.items()})

    def anchor_frames(self, embedder: Any, tokens: Tokens) -> np.ndarray:
        """The ``[L]`` frames of the clip that the tokens' anchors lie in."""
        length, count = len(self.points), tokens.grid[0]
        stride = anchor_stride(embedder, length, count)
        return np.minimum(stride * np.arange(count), length - 1)

    def draw(
        self,
        panels: Sequence[Panel],
        path: str | Path,
        vertical: str | None,
        frames: np.ndarray | None = None,
        remark: str = '',
    ) -> None:
        """Draw panels of these ``frames`` of the clip, or of all, in the order of time."""
        frames = np.arange(len(self.points)) if frames is None else frames
        order, span = np.argsort(self._frames[frames], kind='stable'), np.ptp(self._seconds[frames])
        label = self.sample.get('gt_label')
        named = '' if label is None else f': {class_caption(label, self.dataset.classes)}'
        plot_panels(
            [panel.reordered(order.tolist()) for panel in panels],
            path,
            title=heading(self.dataset, f'{self.sample.video}{named}{remark}'),
            # Guess from the stored points, because normalising hides where the sensor stood.
            vertical=vertical or guess_vertical(self.recorded),
            fps=float(np.clip((len(frames) - 1) / (span or np.inf), _SLOWEST, _FASTEST)),
            steps=[f'frame {frame}' for frame in self._frames[frames][order]],
        )


class ShownSimulation(ShownClip):
    """One clip from the family of simulated clips that a seed generates.

    Attributes:
        joints: ``[T, joints, 3]`` the true joints, in the coordinates of ``recorded``.
    """

    def __init__(self, dataset: SimulatedPeople, member: int, *seed: int) -> None:
        index = SeededIndex(member, seed)
        footage = dataset.footage(index)
        self._load(dataset, index, footage.video)
        self.joints = footage.joints[self._frames]
