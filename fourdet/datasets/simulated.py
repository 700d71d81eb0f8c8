"""Datasets of simulated people: an endless one for pre-training, and a fixed one for scoring."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from fourdet import simulation
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.registry import DATASETS, build_pipeline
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
from fourdet.transforms.frames import require_positive

from .base import VideoDataset
from .info import VideoInfo

_MOST_SAMPLED_VIDEOS = 256  # Each one has to be simulated, and more would hardly change a profile.
_PEOPLE = {'train': range(1, 7), 'test': range(7, 11), 'all': range(1, 11)}
_ACTION, _BODY, _TAKE = range(3)


@lru_cache(maxsize=1)  # The clips of a family are loaded one after another.
def _family(seed: tuple[int, ...], size: int) -> list[tuple[int, Action]]:
    """Invent ``size`` similar actions, and give each a random number that identifies it."""
    rng = np.random.default_rng(seed)
    actions = [invent_action(rng)]
    while len(actions) < size:
        actions.append(similar_action(actions[-1], rng))
    return [(int(rng.integers(2**62)), action) for action in actions]


@DATASETS.register_module()
class SimulatedPeople(Dataset):
    """Synthetic depth videos of invented actions, each generated from a seed when it is loaded.

    Clips come in families. A family has a few actions that are easy to confuse, and each is
    performed by several people in front of different cameras. The Runner's sampler keeps a family
    in one batch, and draws new families for every step and process. A clip's data sample has the
    fields ``action`` and ``gt_joints``.

    Args:
        pipeline: The steps from a video to a clip, starting with a frame sampler. Points are in
            metres, with x to the right, y down and z away from the camera.
        num_clips: The length of an epoch, unless the sampler sets ``steps_per_epoch``. No clip is
            repeated during a run.
        actions: The number of actions in a family.
        performances: How many people perform each action.
        pixel: The typical size of a pixel on the body, in metres. At 0.03, a person covers about
            600 pixels, and at 0.015 four times as many.
        data_root, lazy_init: Ignored. They exist because commands pass them to every dataset.

    Example:
        >>> dataset = SimulatedPeople([SpreadFrames(16), SamplePoints(192), PackClip()])
        >>> dataset[0]['data_samples'].action == dataset[1]['data_samples'].action
        True
    """

    name = 'SimulatedPeople'
    description = 'SimulatedPeople (synthetic), new clips in every step'
    classes: Sequence[str] = ()
    synthetic, constructed, test_mode = True, False, False
    has_groups = False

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
        require_positive(num_clips=num_clips, actions=actions, performances=performances)
        if num_clips < actions * performances:
            raise FourdetError(
                f'num_clips must be at least {actions * performances}, the size of one family, '
                f'got {num_clips}.'
            )
        if not 0.002 <= pixel <= 0.1:
            raise FourdetError(f'pixel must be from 0.002 to 0.1 metres, got {pixel!r}.')
        self.num_clips, self.pixel = num_clips, pixel
        self.actions, self.performances = actions, performances
        self.pipeline = build_pipeline(pipeline)

    @property
    def clips_together(self) -> int:
        """The size of a family. The sampler gives that many consecutive clips the same seed."""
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
        return self.pipeline(clip, start=1)

    def sample_videos(self, count: int) -> Iterator[Video]:
        """Up to ``count`` whole videos, drawn the same way each time, to profile the data with."""
        rng = np.random.default_rng(0)
        for _ in range(min(count, _MOST_SAMPLED_VIDEOS)):
            video = Take.draw(invent_action(rng), rng, self.pixel).record().video
            if len(video.points):
                yield video

    def footage(self, index: int) -> Footage:
        """Return a clip's frames as the camera recorded them, with their true joints."""
        return self._simulate(index)[0]

    def _simulate(self, index: int) -> tuple[Footage, dict[str, Any], np.random.Generator]:
        """Return a clip's footage, its metainfo, and the generator for the remaining steps."""
        family, member = divmod(range(len(self))[index], self.clips_together)
        seed = getattr(index, 'seed', None) or (family,)
        number, action = _family(seed, self.actions)[member // self.performances]
        rng = np.random.default_rng([number, 1 + member])
        take = Take.draw(action, rng, self.pixel)
        # Render only the frames that the clip uses, which is several times faster.
        sampler = self.pipeline.transforms[0]
        clip_index = int(rng.integers(max(1, sampler.count_clips(len(take)))))
        chosen = sampler.choose(len(take), clip_index, rng)
        meta = {'video': f'simulated_{number:x}_{member}', 'action': number}
        return take.record(chosen), meta, rng


@cache
def code_checksums(module_file: str) -> list[int]:
    """Checksum the simulator's code and one more module, so that edits invalidate cached videos."""
    files = [*sorted(Path(simulation.__file__).parent.glob('*.py')), Path(module_file)]
    return [zlib.crc32(file.read_bytes()) for file in files]


@DATASETS.register_module()
class SimulatedActions(VideoDataset):
    """Synthetic depth videos of invented actions by ten people, generated on first use.

    Each person is a group, and has the same body in all videos. People 1 to 6 are the training
    split, and 7 to 10 the test split. Every video has its own camera. :class:`SimulatedPeople`
    never generates these actions. Points are in metres, with x to the right, y down and z away
    from the camera.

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
    has_published_protocol = False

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
        require_positive(actions=actions, takes=takes)
        if not isinstance(seed, int) or seed < 0:
            raise FourdetError(f'seed must be a whole number of at least 0, got {seed!r}.')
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
        body = Body.draw(self._rng(_BODY, info.group))
        rng = self._rng(_TAKE, info.group, *info.part)
        camera = Camera.draw(rng, body.height, action.upper_body)
        take = Take(perform(action, rng), body, camera, seed=int(rng.integers(2**63)))
        return take.record().video

    def _rng(self, *key: int) -> np.random.Generator:
        # The spawn key makes this seed longer than the sampler's, so SimulatedPeople never gets it.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
