"""Which frames of a video make a clip."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS


def _require_positive(**settings: int) -> None:
    for name, value in settings.items():
        if not isinstance(value, int) or value < 1:
            raise FourdetError(f'{name} must be a whole number of at least 1, got {value!r}.')


def keep_frames(results: dict[str, Any], kept: np.ndarray) -> dict[str, Any]:
    """Keep these frames of the clip, whether or not its points have been sampled yet."""
    if 'frames' in results:
        results['frames'] = [results['frames'][i] for i in kept]
    for key in results.keys() & {'timestamps', 'points', 'features'}:
        results[key] = results[key][kept]
    return results


class FrameSampler(ABC):
    """A pipeline's first step. It also tells the dataset how many clips a video gives.

    Adds ``frames``, a list of T ``[n, 3 + F]`` arrays, and ``timestamps``, ``[T]`` seconds.
    """

    span: int
    """The length of the shortest video that fills a clip without repeating a frame."""

    @abstractmethod
    def count_clips(self, length: int) -> int:
        """How many clips a video of this many frames gives."""

    @abstractmethod
    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        """The ``[T]`` frame indices of one of them."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        video = results['video']
        chosen = self.choose(len(video), results['clip_index'], results['rng'])
        results['frames'] = [video[i] for i in chosen]
        results['timestamps'] = video.timestamps[chosen]
        return results


@TRANSFORMS.register_module()
class WindowFrames(FrameSampler):
    """Every window of consecutive frames that fits, as in the published protocols.

    Args:
        num_frames: T.
        stride: The step between the frames of a clip.
        step: The step between the starts of clips.
        short_videos: A video shorter than the window gives one clip with repeated frames
            (``'stretch'``) or, as published, none (``'drop'``).
    """

    def __init__(
        self,
        num_frames: int,
        stride: int = 1,
        step: int = 1,
        short_videos: Literal['stretch', 'drop'] = 'stretch',
    ) -> None:
        _require_positive(num_frames=num_frames, stride=stride, step=step)
        if short_videos not in ('stretch', 'drop'):
            raise FourdetError(f"short_videos must be 'stretch' or 'drop', got {short_videos!r}.")
        self.num_frames, self.stride, self.step = num_frames, stride, step
        self.short_videos = short_videos
        self.span = stride * (num_frames - 1) + 1

    def count_clips(self, length: int) -> int:
        if length < self.span:
            return int(self.short_videos == 'stretch')
        return (length - self.span) // self.step + 1

    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        if length < self.span:
            return np.linspace(0, length - 1, self.num_frames).round().astype(np.int64)
        return clip_index * self.step + self.stride * np.arange(self.num_frames)


@TRANSFORMS.register_module()
class SpreadFrames(FrameSampler):
    """Evenly spaced frames over the whole video. A short video repeats frames.

    Args:
        num_frames: T.
        num_clips: The clips a video. They start at evenly spaced parts of the first interval.
        trim: Leave out a random share of the video, up to this much, at each end.
    """

    def __init__(self, num_frames: int, num_clips: int = 1, trim: float = 0.0) -> None:
        _require_positive(num_frames=num_frames, num_clips=num_clips)
        if not 0 <= trim < 0.5:
            raise FourdetError(f'trim must be at least 0 and below 0.5, got {trim}.')
        self.span, self.num_clips, self.trim = num_frames, num_clips, trim

    def count_clips(self, length: int) -> int:
        return self.num_clips

    def choose(self, length: int, clip_index: int, rng: np.random.Generator) -> np.ndarray:
        head, tail = rng.uniform(0, self.trim, 2)
        progress = (np.arange(self.span) + (clip_index + 0.5) / self.num_clips) / self.span
        return (length * (head + progress * (1 - head - tail))).astype(np.int64)


@TRANSFORMS.register_module()
class TemporalStride:
    """Keep every ``stride``-th frame of the clip: the same span at a lower frame rate."""

    def __init__(self, stride: int) -> None:
        _require_positive(stride=stride)
        self.stride = stride

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        return keep_frames(results, np.arange(0, len(results['timestamps']), self.stride))


@TRANSFORMS.register_module()
class RandomSpeed:
    """Play the clip up to ``factor`` times faster or slower. Only its timestamps change."""

    def __init__(self, factor: float) -> None:
        if factor < 1:
            raise FourdetError(f'factor must be at least 1, got {factor}.')
        self.factor = factor

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        elapsed = results['timestamps'] - results['timestamps'][0]
        results['timestamps'] = elapsed * self.factor ** results['rng'].uniform(-1, 1)
        return results
