"""The base class of pipeline steps, and the table in which they are registered."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar, overload

from .clip_data import ClipData

STEPS: dict[str, Any] = {}
"""The table behind ``fourdet.registry.TRANSFORMS``. It can be read without MMEngine."""
FORCED_STEPS: set[str] = set()
"""The names registered with ``force=True``. A shipped step that is imported later leaves these."""

StepClass = TypeVar('StepClass', bound=type)
Unit = float | tuple[float | str, ...]
"""One length for all axes, or one entry for each of x, y and z."""


@overload
def register_step(step_class: StepClass, *, force: bool = False) -> StepClass: ...
@overload
def register_step(*, force: bool = False) -> Callable[[StepClass], StepClass]: ...
def register_step(step_class: Any = None, *, force: bool = False) -> Any:
    """Register a step like ``TRANSFORMS.register_module()``, but without importing MMEngine.

    Use this decorator for a step that an exported model must run where MMEngine is not installed.

    Args:
        step_class: The class to register under its own name.
        force: Replace another step of that name. Write this as ``@register_step(force=True)``.

    Raises:
        KeyError: If the name is taken and ``force`` is not set.
    """
    if step_class is None:
        return partial(register_step, force=force)
    name = step_class.__name__
    if force:
        FORCED_STEPS.add(name)
    elif name in STEPS:
        raise KeyError(
            f'{name} is already registered by {STEPS[name].__module__}. Rename your step, or '
            'replace that one with @register_step(force=True).'
        )
    STEPS[name] = step_class
    return step_class


class FeatureScaling(NamedTuple):
    """A step's declaration of how it normalises the channels, as ``NormalizeFeatures`` does.

    Attributes:
        center: The value that is subtracted from each channel.
        scale: The value that each channel is divided by.
        relative: The indices of the channels from which the clip's median is subtracted.
        limit: The bound on the absolute value of the results, or None for no bound.

    Example:
        >>> FeatureScaling(center=(0, 200), scale=(0.5, 80), relative=(1,)).scale
        (0.5, 80)
    """

    center: tuple[float, ...]
    scale: tuple[float, ...]
    relative: tuple[int, ...] = ()
    limit: float | None = None


class Step(ABC):
    """The base class of pipeline steps. A subclass changes a ``ClipData`` in ``apply``.

    Any callable that maps a dict to a dict can be a step too.

    The attributes below declare what a step does. Set those that apply, on the class or in
    ``__init__``; most steps need none. The rest of fourdet reads them through ``Pipeline``
    and does not look at a step's name, so your own step is treated like a shipped one that
    declares the same.

    Attributes:
        makes_points: The step replaces ``frames`` with ``points`` and ``features``.
        num_points: With ``makes_points``, the number of points N that it takes from each frame.
        takes_tile: It takes only part of a scan, so several clips are needed to label the scan.
        map_back: It drops points, and should record the nearest sampled point for each original
            one. Inference switches this on.
        needs_center: It needs the clip's ``center``. For a recording without one, inference uses
            the median of the points.
        centers_points: It moves the clip to the origin, so the subject's position does not matter.
        divides_by: What it divides the coordinates by: a length in the data's unit, a tuple with
            an entry for each axis, ``'clip'`` for the clip's own size, or ``'subject'`` for a
            measure of the subject's size that stray points and motion do not affect.
        drops_far_points: It drops the points beyond a fixed distance from the subject.
        length_arguments: The names of its arguments that are lengths in the data's unit.
            ``fourdet init --pretrained`` converts them when the new data has another unit.
        added_channels: The names of the channels that it appends.
        selected_channels: The names of all channels after the step, if it selects or reorders them.
        feature_scaling: How it normalises the channels.

    Example:
        >>> class CenterOnMedian(Step):
        ...     centers_points = True
        ...
        ...     def apply(self, clip):
        ...         clip.points = clip.points - np.median(clip.points, axis=(0, 1))
    """

    makes_points: bool = False
    num_points: int | None = None
    takes_tile: bool = False
    map_back: bool = False
    needs_center: bool = False
    centers_points: bool = False
    divides_by: Unit | Literal['clip', 'subject'] | None = None
    drops_far_points: bool = False
    length_arguments: tuple[str, ...] = ()
    added_channels: tuple[str, ...] = ()
    selected_channels: tuple[str, ...] | None = None
    feature_scaling: FeatureScaling | None = None

    @abstractmethod
    def apply(self, clip: ClipData) -> None:
        """Assign new values to the clip's fields.

        Do not modify the clip's arrays in place, because they may belong to the dataset's cache.
        """

    def __call__(self, results: dict[str, Any]) -> ClipData:
        """Apply the step and return the clip. A plain dict is copied into a new ``ClipData``."""
        clip = results if isinstance(results, ClipData) else ClipData(results)
        self.apply(clip)
        return clip
