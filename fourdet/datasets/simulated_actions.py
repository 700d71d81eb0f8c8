"""A fixed, labelled set of simulated videos, to score what an encoder has learned."""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fourdet import simulation
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.registry import DATASETS
from fourdet.simulation import Body, Camera, Take, invent_action, perform

from .base import VideoDataset
from .info import VideoInfo

_PEOPLE = {'train': range(1, 7), 'test': range(7, 11), 'all': range(1, 11)}
_ACTION, _BODY, _TAKE = range(3)


@cache
def code_checksums(module_file: str) -> list[int]:
    """Checksums of the simulator's code and of one more module, for the key of cached videos."""
    files = [*sorted(Path(simulation.__file__).parent.glob('*.py')), Path(module_file)]
    return [zlib.crc32(file.read_bytes()) for file in files]


@DATASETS.register_module()
class SimulatedActions(VideoDataset):
    """Synthetic depth videos of invented actions by ten people, generated on first use.

    A group is a person, who keeps one body: 1 to 6 are the training split, and 7 to 10 the test
    split. Each video has its own camera. :class:`SimulatedPeople` never draws these actions. Points
    are in metres, with x to the right, y down and z away from the camera.

    Args:
        pipeline, split, kwargs: As in :class:`VideoDataset`.
        actions: The number of classes.
        takes: How often each person performs each action.
        seed: Another seed gives other actions and other people.

    Example:
        >>> pipeline = [SpreadFrames(num_frames=16), SamplePoints(192), PackClip()]
        >>> len(SimulatedActions(pipeline, split='test', lazy_init=True).videos)
        160
    """

    folder = 'simulated_actions'
    synthetic = True

    def __init__(
        self,
        pipeline: Sequence[Any],
        split: str = 'train',
        *,
        actions: int = 20,
        takes: int = 2,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        for key, value, least in (('actions', actions, 1), ('takes', takes, 1), ('seed', seed, 0)):
            if not isinstance(value, int) or value < least:
                raise FourdetError(
                    f'{key} must be a whole number of at least {least}, got {value!r}.'
                )
        self.takes, self.seed = takes, seed
        self.classes = [f'invented {seed}.{number}' for number in range(actions)]
        super().__init__(pipeline, split, **kwargs)

    def list_videos(self) -> list[VideoInfo]:
        return [
            VideoInfo(f'simulated{self.seed}_a{a}_s{person}_e{take}', a, person, part=(a, take))
            for person in _PEOPLE[self.split]
            for a in range(len(self.classes))
            for take in range(self.takes)
        ]

    def reader_settings(self) -> Any:
        return code_checksums(__file__)

    def read_video(self, info: VideoInfo) -> Video:
        assert isinstance(info.group, int)
        action = invent_action(self._rng(_ACTION, info.part[0]))
        body, rng = (
            Body.draw(self._rng(_BODY, info.group)),
            self._rng(_TAKE, info.group, *info.part),
        )
        camera = Camera.draw(rng, body.height, action.upper_body)
        take = Take(perform(action, rng), body, camera, seed=int(rng.integers(2**63)))
        return take.record().video

    def _rng(self, *key: int) -> np.random.Generator:
        # A spawn key makes a longer seed than any of the sampler's, so none of those gives it.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
