"""One clip on its way through a pipeline."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video

Value = TypeVar('Value')


class _Field(Generic[Value]):
    """An attribute that is stored under its own name in the dict.

    Args:
        source: What adds it, for the message when it is missing.
        per: Whether its first axis is the frames, and whether its second is then the points.
    """

    def __init__(self, source: str, per: Literal['clip', 'frame', 'point'] = 'clip') -> None:
        self.source, self.per = source, per

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, clip: 'ClipData | None', owner: type) -> Value:
        if clip is None:
            return self  # type: ignore[return-value]
        if self.name not in clip:
            raise FourdetError(
                f"A pipeline step needs the clip's {self.name}, which it has {self.source}. Check "
                'the order of the steps.'
            )
        return clip[self.name]

    def __set__(self, clip: 'ClipData', value: Value) -> None:
        clip[self.name] = value


_AT_START, _OF_FRAMES = 'from its dataset', 'after the frame sampler'


class ClipData(dict[str, Any]):
    """What a pipeline step takes and returns. ``clip.points`` and ``clip['points']`` are the same.

    A field is there once a step has added it: test with ``'features' in clip``. A step may add
    keys of its own.

    Attributes:
        video: The whole :class:`~fourdet.io.Video`.
        clip_index: Which of the video's clips this is.
        rng: The generator that all of a step's random numbers should come from.
        channels: The names of the F columns beside x, y and z.
        frames: T arrays of ``[n, 3 + F]``, which ``SamplePoints`` replaces with the next two.
        points, features: ``[T, N, 3]`` and ``[T, N, F]``.
        frame_indices, timestamps, frame_labels: ``[T]`` each.
        point_labels: T arrays of ``[n]``, and ``[T, N]`` after ``SamplePoints``.
        joints: ``[T, joints, 3]`` a simulated performer's joints, in their own coordinates.
        center: ``[3]`` what scaling and turning go about.
        view, views: Which of ``PastFrames``'s views of a frame this is, and how many there are.
        stored_labels, nearest_sample: ``[n]`` labels of all the first frame's points, and the
            sampled point that is nearest to each.

    Example:
        >>> clip = ClipData(features=np.zeros((8, 64, 2)), channels=('doppler', 'intensity'))
        >>> clip.channel('intensity').shape
        (8, 64)
    """

    video = _Field[Video](_AT_START)
    clip_index = _Field[int](_AT_START)
    rng = _Field[np.random.Generator](_AT_START)
    channels = _Field[Sequence[str]](_AT_START)
    frames = _Field[list[np.ndarray]]('between the frame sampler and SamplePoints', per='frame')
    frame_indices = _Field[np.ndarray](_OF_FRAMES, per='frame')
    timestamps = _Field[np.ndarray](_OF_FRAMES, per='frame')
    frame_labels = _Field[np.ndarray](f'{_OF_FRAMES}, if its frames are labelled', per='frame')
    point_labels = _Field[Any](f'{_OF_FRAMES}, if its points are labelled', per='point')
    points = _Field[np.ndarray]('after SamplePoints', per='point')
    features = _Field[np.ndarray]('after SamplePoints, if it has channels', per='point')
    joints = _Field[np.ndarray]('from SimulatedPeople', per='frame')
    center = _Field[np.ndarray](f'{_OF_FRAMES}, if its video has centres')
    view = _Field[int]('after PastFrames')
    views = _Field[int]('after PastFrames')
    stored_labels = _Field[np.ndarray]('after SamplePoints(map_back=True)')
    nearest_sample = _Field[np.ndarray]('after SamplePoints(map_back=True)')

    def channel(self, name: str) -> np.ndarray:
        """The ``[T, N]`` values of one channel, without a copy."""
        if name not in self.channels:
            raise FourdetError(f'The clip has no channel {name!r}, only {list(self.channels)}.')
        return self.features[..., list(self.channels).index(name)]

    def take_frames(self, kept: np.ndarray) -> None:
        """Keep these ``[T']`` frames in every field, before or after the points are sampled."""
        for key in self.keys() & _fields('frame', 'point'):
            values = self[key]
            self[key] = [values[i] for i in kept] if isinstance(values, list) else values[kept]

    def take_points(self, kept: np.ndarray) -> None:
        """Keep these ``[T, N']`` of the sampled points in every field."""
        if 'nearest_sample' in self:
            raise FourdetError('No step that drops points can follow SamplePoints(map_back=True).')
        for key in self.keys() & _fields('point'):
            self[key] = self[key][np.arange(len(kept))[:, None], kept]

    def model_inputs(self) -> dict[str, np.ndarray]:
        """Float32 ``points``, any ``features``, and ``timestamps`` that start at 0."""
        arrays = {'points': self.points}
        if 'features' in self:
            arrays['features'] = self.features
        arrays['timestamps'] = self.timestamps - self.timestamps[0]
        return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}

    def annotations(self) -> dict[str, np.ndarray]:
        """The clip's labels and indices, by their names in a ``ClipSample``."""
        fields = {name: self[key] for key, name in _ANNOTATIONS.items() if key in self}
        if 'frame_labels' in self:
            fields['gt_video_labels'] = self.video.frame_labels
        arrays = {name: np.array(values, np.int64) for name, values in fields.items()}
        if 'joints' in self:
            arrays['gt_joints'] = self.joints.astype(np.float32)
        return arrays


_ANNOTATIONS = {
    'frame_indices': 'frame_indices',
    'frame_labels': 'gt_frame_labels',
    'video_labels': 'gt_video_labels',
    'point_labels': 'gt_point_labels',
    'stored_labels': 'gt_stored_labels',
    'nearest_sample': 'nearest_sample',
}


def _fields(*per: str) -> set[str]:
    return {k for k, v in vars(ClipData).items() if isinstance(v, _Field) and v.per in per}
