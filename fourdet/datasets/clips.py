"""A dataset's clips: how they are seeded, and how they are summarised in the log."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .base import VideoDataset

_MEASURED_CLIPS = 32


class SeededIndex(int):
    """An index that carries its sample's seed to whichever data worker loads it.

    Args:
        index: The clip's index in the dataset.
        seed: The seed for all random steps in the clip's pipeline.

    Example:
        >>> clip = dataset[SeededIndex(5, seed=(0, 1))]  # doctest: +SKIP
    """

    seed: tuple[int, ...] | None

    def __new__(cls, index: Any = 0, seed: tuple[int, ...] | None = None) -> 'SeededIndex':
        seeded = super().__new__(cls, index)
        seeded.seed = seed
        return seeded

    @classmethod
    def like(cls, other: int, index: int) -> 'SeededIndex':
        """Give ``index`` the seed of ``other``, if it has one. Dataset wrappers use this."""
        return cls(index, getattr(other, 'seed', None))


def clip_seconds(dataset: 'VideoDataset') -> float | None:
    """Return the median time from a clip's first frame to its last, over a sample of clips.

    The result is None if the frame sampler cannot say which frames it takes.
    """
    if not hasattr(dataset.frame_sampler, 'choose'):
        return None
    rng, spans = np.random.default_rng(0), []
    # Sample the middles of equal parts, because a video's first clip may repeat its first frame.
    middles = (np.arange(_MEASURED_CLIPS) + 0.5) / _MEASURED_CLIPS * len(dataset)
    for index in np.unique(middles.astype(int)).tolist():
        position = dataset.video_of(index)
        video, number = dataset.load_video(position), index - dataset.clips_of(position).start
        frames = dataset.frame_sampler.choose(len(video), int(number), rng)
        spans.append(np.ptp(video.timestamps[frames]))
    return float(np.median(spans))


def describe_clips(
    dataset: 'VideoDataset', clips: np.ndarray, frames: np.ndarray, empty: np.ndarray
) -> str:
    """Summarise a dataset's clips for the log.

    Args:
        clips, frames, empty: ``[videos]`` each video's number of clips, frames and empty frames.
    """
    span = dataset.frame_sampler.span
    short = frames < span
    summary = f'{clips[~short].sum():,} clips from {(~short).sum():,} videos'
    if short.any():
        fate = f'add {clips[short].sum():,} clips' if clips[short].any() else 'are left out'
        summary += f'; {short.sum():,} videos of under {span} frames {fate}'
    if empty.any():
        summary += f'; {empty.sum():,} empty frames borrow the nearest frame'
    if seconds := clip_seconds(dataset):
        summary += f'; a clip covers about {seconds:.3g} seconds'
    return summary
