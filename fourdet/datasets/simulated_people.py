"""Simulated people as a dataset without end."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from fourdet.errors import FourdetError
from fourdet.registry import DATASETS, TRANSFORMS, build_part
from fourdet.simulation import Action, Footage, Take, invent_action, similar_action
from fourdet.transforms import ClipData, FrameSampler
from fourdet.transforms.pipeline import Pipeline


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
