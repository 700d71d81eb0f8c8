"""Which frames of a video make a clip."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fourdet.errors import FourdetError

from .clip_data import ClipData
from .step import Step, register_step

_QUARTERS = np.linspace(0, 1, 5)


def _require_positive(**settings: int) -> None:
    for name, value in settings.items():
        if not isinstance(value, int) or value < 1:
            raise FourdetError(f'{name} must be a whole number of at least 1, got {value!r}.')


class FrameSampler(Step):
    """A pipeline's first step. It also tells the dataset how many clips a video gives.

    Adds ``frames``, a list of T ``[n, 3 + F]`` arrays, with their ``[T]`` ``frame_indices`` and
    ``timestamps``. Where the video has them, it also adds ``[T]`` ``frame_labels``, a list of
    ``[n]`` ``point_labels``, and the first frame's ``[3]`` ``center``.

    Example:
        >>> class FirstEight(FrameSampler):
        ...     span = 8
        ...
        ...     def count_clips(self, length):
        ...         return 1
        ...
        ...     def choose(self, length, clip_index, rng):
        ...         return np.arange(8) % length
    """

    span: int
    """The length of the shortest video that fills a clip without repeating a frame."""

    @cached_property
    def num_frames(self) -> int:
        """The number of frames T in a clip. Unless a subclass sets it, a trial clip is counted."""
        return len(self.choose(self.span, 0, np.random.default_rng(0)))

    @abstractmethod
    def count_clips(self, length: int) -> int:
        """How many clips a video of this many frames gives."""

    @abstractmethod
    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        """The ``[T]`` frame indices of one of them."""

    def apply(self, clip: ClipData) -> None:
        chosen = self.choose(len(clip.video), clip.clip_index, clip.rng)
        self.take(clip, chosen)

    @staticmethod
    def take(results: dict[str, Any], chosen: np.ndarray) -> dict[str, Any]:
        """Make the clip of these ``[T]`` frames."""
        video = results['video']
        results['frames'] = [video[i] for i in chosen.tolist()]
        results['frame_indices'], results['timestamps'] = chosen, video.timestamps[chosen]
        if video.frame_labels is not None:
            results['frame_labels'] = video.frame_labels[chosen]
        if video.point_labels is not None:
            results['point_labels'] = [video.point_labels[video.rows(i)] for i in chosen]
        if video.centers is not None:
            results['center'] = video.centers[chosen[0]]
        return results


@register_step
class WindowFrames(FrameSampler):
    """Every window of consecutive frames that fits, as in the published protocols.

    Args:
        num_frames: The frames T of a clip.
        stride: The step between the frames of a clip.
        step: The step between the starts of clips.
        short_videos: A video shorter than the window gives one clip with repeated frames
            (``'stretch'``) or, as published, none (``'drop'``).
        cover: Where the steps fall short of the video's end, add a window that ends there. The
            published protocols do not.

    Example:
        >>> WindowFrames(num_frames=24).count_clips(length=30)
        7
    """

    def __init__(
        self,
        num_frames: int,
        stride: int = 1,
        step: int = 1,
        short_videos: Literal['stretch', 'drop'] = 'stretch',
        cover: bool = True,
    ) -> None:
        _require_positive(num_frames=num_frames, stride=stride, step=step)
        if short_videos not in ('stretch', 'drop'):
            raise FourdetError(f"short_videos must be 'stretch' or 'drop', got {short_videos!r}.")
        self.num_frames, self.stride, self.step = num_frames, stride, step
        self.short_videos, self.cover = short_videos, cover
        self.span = stride * (num_frames - 1) + 1

    def count_clips(self, length: int) -> int:
        if length < self.span:
            return int(self.short_videos == 'stretch')
        steps, rest = divmod(length - self.span, self.step)
        return steps + 1 + bool(rest and self.cover)

    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        if length < self.span:
            return np.linspace(0, length - 1, self.num_frames).round().astype(np.int64)
        start = min(clip_index * self.step, length - self.span)
        return start + self.stride * np.arange(self.num_frames)


@register_step
class SpreadFrames(FrameSampler):
    """Evenly spaced frames over the whole video. A short video repeats frames.

    Args:
        num_frames: The frames T of a clip.
        num_clips: How many clips a video gives. They start at evenly spaced parts of the first
            interval.
        trim: Leave out a random share of the video, up to this much, at each end.
        warp: Vary the pace: each quarter of the clip plays up to this many times faster or slower,
            and the whole is then fitted to the video again.

    Example:
        >>> SpreadFrames(num_frames=4).choose(40, clip_index=0, rng=np.random.default_rng())
        array([ 5, 15, 25, 35])
    """

    def __init__(
        self, num_frames: int, num_clips: int = 1, trim: float = 0.0, warp: float = 1.0
    ) -> None:
        _require_positive(num_frames=num_frames, num_clips=num_clips)
        if not 0 <= trim < 0.5:
            raise FourdetError(f'trim must be at least 0 and below 0.5, got {trim}.')
        if warp < 1:
            raise FourdetError(f'warp must be at least 1, got {warp}.')
        self.num_frames = self.span = num_frames
        self.num_clips, self.trim, self.warp = num_clips, trim, warp

    def count_clips(self, length: int) -> int:
        return self.num_clips

    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        head, tail = rng.uniform(0, self.trim, 2)
        progress = (np.arange(self.span) + (clip_index + 0.5) / self.num_clips) / self.span
        if self.warp > 1:
            ends = np.zeros(5)
            ends[1:] = (self.warp ** rng.uniform(-1, 1, 4)).cumsum()
            progress = np.interp(progress, _QUARTERS, ends / ends[-1])
        return (length * (head + progress * (1 - head - tail))).astype(np.int64)


@register_step
class PastFrames(FrameSampler):
    """A clip for every frame: it, then those before it, newest first, as Synthia is published.

    Args:
        num_frames: The frames T of a clip.
        interval: The seconds between frames. With it, a gap in the recording repeats the last frame
            found, as the video's start always does.
        views: How many clips a frame gives. Each gets its number as ``view``, for ``CropHalf``
            and ``SampleTile``.

    Example:
        >>> PastFrames(num_frames=3).choose(40, clip_index=7, rng=np.random.default_rng())
        array([7, 6, 5])
    """

    span = 1

    def __init__(self, num_frames: int, interval: float | None = None, views: int = 1) -> None:
        _require_positive(num_frames=num_frames, views=views)
        self.num_frames, self.interval, self.views = num_frames, interval, views

    def count_clips(self, length: int) -> int:
        return length * self.views

    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        return np.maximum(clip_index // self.views - np.arange(self.num_frames), 0)

    def apply(self, clip: ClipData) -> None:
        video, clip.view, clip.views = clip.video, clip.clip_index % self.views, self.views
        chosen = self.choose(len(video), clip.clip_index, clip.rng)
        if self.interval:
            ages = np.rint((video.timestamps[chosen[0]] - video.timestamps[chosen]) / self.interval)
            chosen = chosen[np.searchsorted(ages, np.arange(self.num_frames), side='right') - 1]
        self.take(clip, chosen)


@register_step
class TemporalStride(Step):
    """Subsample the frames of the clip: the same span at a lower frame rate.

    Args:
        stride: Every so many frames, one is kept.

    Example:
        >>> step = TemporalStride(stride=2)
    """

    def __init__(self, stride: int) -> None:
        _require_positive(stride=stride)
        self.stride = stride

    def apply(self, clip: ClipData) -> None:
        clip.take_frames(np.arange(0, len(clip.timestamps), self.stride))


@register_step
class RandomSpeed(Step):
    """Play the clip faster or slower at random. Only its timestamps change.

    Args:
        factor: The largest speed-up or slow-down, at least 1.

    Example:
        >>> step = RandomSpeed(factor=1.5)
    """

    def __init__(self, factor: float) -> None:
        if factor < 1:
            raise FourdetError(f'factor must be at least 1, got {factor}.')
        self.factor = factor

    def apply(self, clip: ClipData) -> None:
        elapsed = clip.timestamps - clip.timestamps[0]
        clip.timestamps = elapsed * self.factor ** clip.rng.uniform(-1, 1)
