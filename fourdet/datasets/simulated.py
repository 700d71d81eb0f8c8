"""Simulated people as datasets: an endless one for pre-training, and a fixed one for scoring."""

import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from fourdet import simulation
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.registry import DATASETS, TRANSFORMS, build_part
from fourdet.simulation import (
    Action,
    Body,
    Camera,
    Footage,
    Take,
    invent_action,
    perform,
    similar_action,
)
from fourdet.transforms import ClipData, FrameSampler
from fourdet.transforms.pipeline import Pipeline

from .base import VideoDataset
from .info import VideoInfo


@lru_cache(maxsize=1)  # A family's clips are asked for one after another.
def _family(seed: tuple[int, ...], size: int) -> list[tuple[int, Action]]:
    """An invented action and others like it, each with a number that identifies it."""
    rng = np.random.default_rng(seed)
    actions = [invent_action(rng)]
    while len(actions) < size:
        actions.append(similar_action(actions[-1], rng))
    return [(int(rng.integers(2**62)), action) for action in actions]


@DATASETS.register_module()
class SimulatedPeople(Dataset):
    """Synthetic depth videos of invented actions, each made from a seed when it is asked for.

    Clips come in families: a few actions that are easily confused, each performed by several people
    before different cameras. The Runner's sampler keeps a family in one batch, and gives every step
    and rank new ones. A clip's data sample has its ``action`` and its ``gt_joints``.

    Args:
        pipeline: The steps from a video to a clip, starting with a frame sampler. Points are in
            metres, with x to the right, y down and z away from the camera.
        num_clips: The length of an epoch, unless the sampler has ``steps_per_epoch``. No clip
            comes twice in a run.
        actions, performances: The actions of a family, and the performances of each.
        pixel: The typical size of a pixel on the body, in metres. A person covers about 600 pixels
            of 0.03, and four times as many of half that.
        data_root, lazy_init: Unused, since nothing is read. Commands give them to every dataset.

    Example:
        >>> dataset = SimulatedPeople([SpreadFrames(16), SamplePoints(192), PackClip()])
        >>> dataset[0]['data_samples'].action == dataset[1]['data_samples'].action
        True
    """

    name = 'SimulatedPeople'
    description = 'SimulatedPeople (synthetic), new clips in every step'
    classes: Sequence[str] = ()
    synthetic, constructed, test_mode = True, False, False

    def __init__(
        self,
        pipeline: Sequence[Any],
        num_clips: int = 6400,
        actions: int = 2,
        performances: int = 2,
        pixel: float = 0.03,
        data_root: str | Path | None = None,
        lazy_init: bool = False,
    ) -> None:
        for key, count in dict(
            num_clips=num_clips, actions=actions, performances=performances
        ).items():
            if not isinstance(count, int) or count < 1:
                raise FourdetError(f'{key} must be a whole number of at least 1, got {count!r}.')
        if num_clips < actions * performances:
            raise FourdetError(
                f'num_clips={num_clips} is less than a family of {actions * performances} clips.'
            )
        if not 0.002 <= pixel <= 0.1:
            raise FourdetError(f'pixel must be from 0.002 to 0.1 metres, got {pixel!r}.')
        self.num_clips, self.pixel = num_clips, pixel
        self.actions, self.performances = actions, performances
        steps = [step if callable(step) else build_part(TRANSFORMS, step) for step in pipeline]
        self.pipeline = Pipeline(steps)

    @property
    def clips_together(self) -> int:
        """So many consecutive clips are a family, to which the sampler gives one seed."""
        return self.actions * self.performances

    @property
    def metainfo(self) -> dict[str, Any]:
        return {'dataset': self.name, 'classes': [], 'synthetic': True}

    def __len__(self) -> int:
        return self.num_clips

    def __getitem__(self, index: int) -> Any:
        footage, meta, rng = self._simulate(index)
        clip = ClipData(video=footage.video, clip_index=0, channels=(), rng=rng, meta=meta)
        FrameSampler.take(clip, np.arange(len(footage.video)))
        clip.joints = footage.standard_joints
        for step in self.pipeline.transforms[1:]:
            clip = step(clip)
        return clip

    def footage(self, index: int) -> Footage:
        """A clip's frames as the camera recorded them, with their true joints."""
        return self._simulate(index)[0]

    def _simulate(self, index: int) -> tuple[Footage, dict[str, Any], np.random.Generator]:
        """A clip's footage, its metainfo, and the generator for the pipeline's later steps."""
        family, member = divmod(range(len(self))[index], self.clips_together)
        seed = getattr(index, 'seed', None) or (family,)
        number, action = _family(seed, self.actions)[member // self.performances]
        rng = np.random.default_rng([number, 1 + member])
        take = Take.draw(action, rng, self.pixel)
        # Only the clip's own frames are filmed, which is several times faster.
        sampler = self.pipeline.transforms[0]
        clip_index = int(rng.integers(max(1, sampler.count_clips(len(take)))))
        chosen = sampler.choose(len(take), clip_index, rng)
        meta = {'video': f'simulated_{number:x}_{member}', 'action': number}
        return take.record(chosen), meta, rng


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
