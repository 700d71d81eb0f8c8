"""From a video to its clips: the same way in training, testing and inference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video

from .clip_data import ClipData
from .step import Step


def seed_by_number(clip_index: int) -> np.random.Generator:
    """A test clip's generator. It depends on no name, so a file, a copy and an array agree."""
    return np.random.default_rng([0, clip_index])


class Pipeline:
    """Steps that run one after another. The first is a frame sampler."""

    def __init__(self, transforms: Sequence[Callable]) -> None:
        if not transforms or not hasattr(transforms[0], 'count_clips'):
            raise FourdetError('A pipeline must start with a frame sampler, such as WindowFrames.')
        self.transforms: list[Any] = list(transforms)

    @property
    def is_tiled(self) -> bool:
        """Whether a scan's clips are its tiles, which together label all of its points."""
        return any(isinstance(s, Step) and s.takes_tile and s.map_back for s in self.transforms)

    def __call__(self, results: Any) -> Any:
        for step in self.transforms:
            results = step(results)
            if results is None:  # As in MMEngine's Compose.
                break
        return results

    def make_clip(
        self,
        video: Video,
        clip_index: int,
        channels: Sequence[str],
        rng: np.random.Generator,
        **more: Any,
    ) -> Any:
        """The last step's result for one of the video's clips.

        Args:
            channels: The names of the video's columns beside x, y and z.
            more: Further keys for the steps.
        """
        return self(
            ClipData(video=video, clip_index=clip_index, channels=channels, rng=rng, **more)
        )
