"""The pipeline, which turns a video into clips in the same way for training and inference."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video

from .clip_data import ClipData
from .step import STEPS, FeatureScaling, Step, Unit


def seed_by_number(clip_index: int) -> np.random.Generator:
    """The random generator of a test clip.

    The seed does not depend on the video's name, so a file, a renamed copy of it and the same
    points in an array all give the same clips.
    """
    return np.random.default_rng([0, clip_index])


class Pipeline:
    """Runs steps one after another, and reports what they do to a clip.

    The properties are worked out from what each ``Step`` declares.

    Args:
        transforms: The steps, starting with a frame sampler.
        runnable: If False, the pipeline is only asked about its steps, and needs no frame sampler.

    Example:
        >>> pipeline = Pipeline.from_configs(
        ...     [dict(type='SpreadFrames', num_frames=8), dict(type='SamplePoints', num_points=64)]
        ... )
        >>> pipeline.num_frames, pipeline.num_points, pipeline.centers_points
        (8, 64, False)
    """

    def __init__(self, transforms: Iterable[Any], runnable: bool = True) -> None:
        self.transforms: list[Any] = list(transforms)
        if runnable and not (self.transforms and hasattr(self.transforms[0], 'count_clips')):
            raise FourdetError('A pipeline must start with a frame sampler, such as WindowFrames.')

    @classmethod
    def from_configs(cls, configs: Sequence[Mapping[str, Any]]) -> 'Pipeline':
        """Build a stored test pipeline for inference, without torch or MMEngine.

        A final ``PackClip`` is left out, since it only converts arrays to tensors, and ``map_back``
        is switched on in every step.

        Raises:
            ValueError: A step is not registered, or its config is malformed. Call this inside
                ``reading(path)``, which adds the file's name to the message.
        """
        try:
            is_packed = configs and configs[-1]['type'] == 'PackClip'
            steps = [_build(config) for config in (configs[:-1] if is_packed else configs)]
        except (TypeError, AttributeError, KeyError) as error:
            raise ValueError(f'its test pipeline is damaged ({error})') from error
        for step in steps:
            if isinstance(step, Step):
                step.map_back = True  # This costs nothing where the points have no labels.
        return cls(steps)

    @classmethod
    def describe(cls, steps: Iterable[Any] | None) -> 'Pipeline':
        """A pipeline to ask questions of, but not to run, from any list of steps or their configs.

        The list may be empty or part of a pipeline, and every step keeps its index. A plugin's
        step that has not been imported counts as one that declares nothing.
        """
        return cls(map(_build_if_possible, steps or ()), runnable=False)

    def __call__(self, results: Any, start: int = 0) -> Any:
        """Run the steps from index ``start`` on, and return the last one's result."""
        for step in self.transforms[start:]:
            if type(results) is dict:  # A step may return a plain dict.
                results = ClipData(results)
            results = step(results)
            if results is None:  # The step rejects the clip, as in MMEngine's Compose.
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
        """Run the pipeline for one clip of a video, and return the last step's result.

        Args:
            video: The whole video.
            clip_index: Which of the video's clips to make.
            channels: The names of the video's columns after x, y and z.
            rng: The generator that the steps draw random numbers from.
            **more: Further keys to put in the clip.
        """
        return self(
            ClipData(video=video, clip_index=clip_index, channels=channels, rng=rng, **more)
        )

    @property
    def num_frames(self) -> int | None:
        """The number of frames T that the frame sampler takes, or None if it is unknown."""
        frames = getattr(self.transforms[0], 'num_frames', None) if self.transforms else None
        return frames if isinstance(frames, int) else None

    @property
    def num_points(self) -> int | None:
        """The number of points N in each frame of a clip, or None if no step declares it."""
        counts = self._declared('num_points')
        return next((counts.get(index) for index in self._declared('makes_points')), None)

    @property
    def is_tiled(self) -> bool:
        """Whether the clips of a scan are tiles that together label all of its points."""
        return bool(self._declared('takes_tile').keys() & self._declared('map_back').keys())

    @property
    def needs_center(self) -> bool:
        """Whether a step needs the video to have a centre for each frame."""
        return bool(self._declared('needs_center'))

    @property
    def centers_points(self) -> bool:
        """Whether clips are moved to the origin, so that the subject's position does not matter."""
        return bool(self._declared('centers_points'))

    @property
    def drops_far_points(self) -> bool:
        """Whether points beyond a fixed distance from the subject are dropped."""
        return bool(self._declared('drops_far_points'))

    @property
    def unit(self) -> Unit | None:
        """The length that the coordinates are divided by, or None if no step fixes one."""
        divisors = self._declared('divides_by').values()
        return next((divisor for divisor in divisors if not isinstance(divisor, str)), None)

    @property
    def ignores_unit(self) -> bool:
        """Whether the data's unit of length makes no difference to a clip."""
        divisors = self._declared('divides_by').values()
        return any(isinstance(divisor, str) for divisor in divisors) and not self.drops_far_points

    @property
    def normalizes_subject(self) -> bool:
        """Whether every subject is brought to the same size, at any distance and in any unit."""
        return self.ignores_unit and 'subject' in self._declared('divides_by').values()

    @property
    def length_arguments(self) -> dict[int, tuple[str, ...]]:
        """The names of the arguments that are lengths in the data's unit, by their step's index."""
        return self._declared('length_arguments')

    @property
    def feature_scalings(self) -> list[FeatureScaling]:
        """The settings of each step that normalises the channels. Most pipelines have 0 or 1."""
        return list(self._declared('feature_scaling').values())

    @property
    def selects_channels(self) -> bool:
        """Whether a step chooses the model's channels, whichever ones the data has."""
        return any(getattr(s, 'selected_channels', None) is not None for s in self.transforms)

    def channels(self, given: Sequence[str], stop: int | None = None) -> list[str]:
        """The names of a clip's channels at the end of the pipeline, or before step ``stop``.

        Args:
            given: The names of the video's channels.
            stop: The index of the first step to leave out.
        """
        names = list(given)
        for step in self.transforms[:stop]:
            if (selected := getattr(step, 'selected_channels', None)) is not None:
                names = list(selected)
            names += getattr(step, 'added_channels', ())
        return names

    @property
    def before_normalizing(self) -> int:
        """The index at which to insert a step that must see ``points`` before they are normalised.

        If no step normalises them, this is the index of the last step, which packs the clip.
        """
        centering = self._declared('centers_points')
        after_sampling = [index for index in centering if index >= self.after_sampling]
        return min([*after_sampling, *self._declared('divides_by'), len(self.transforms) - 1])

    @property
    def after_sampling(self) -> int:
        """The index of the first step that is known to receive ``points`` and not ``frames``."""
        following = [index + 1 for index in self._declared('makes_points')]
        return min([*following, *self._declared('feature_scaling'), len(self.transforms) - 1])

    def _declared(self, attribute: str) -> dict[int, Any]:
        """The value of an attribute of ``Step``, by index, for the steps that set it."""
        values = (getattr(step, attribute, None) for step in self.transforms)
        return {index: value for index, value in enumerate(values) if value}


def _step_class(config: Mapping[str, Any]) -> Any:
    kind = config.get('type')
    return kind if callable(kind) else STEPS.get(str(kind))


def _build(config: Mapping[str, Any]) -> Any:
    if (step_class := _step_class(config)) is None:
        raise ValueError(
            f'its step {config.get("type")!r} is not registered. If it comes from a plugin, name '
            "the plugin's module in `imports`"
        )
    return step_class(**{name: value for name, value in config.items() if name != 'type'})


def _build_if_possible(step: Any) -> Any:
    if not isinstance(step, Mapping):
        return step
    try:
        return _build(step)
    except Exception:
        # Weights must load even if their pipeline cannot be built here, for example because a
        # plugin's step reads a file. What the step's class declares still counts.
        return _step_class(step)
