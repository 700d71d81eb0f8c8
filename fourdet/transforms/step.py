"""What a pipeline step is, and the table of steps by name."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

from .clip_data import ClipData

STEPS: dict[str, Any] = {}
"""The table behind ``fourdet.registry.TRANSFORMS``. It lies here to be read without MMEngine."""

Kind = TypeVar('Kind', bound=type)


def register_step(kind: Kind) -> Kind:
    """Like ``TRANSFORMS.register_module()``, but also where MMEngine is not installed.

    A plugin's step that an exported model needs on a robot is registered with this.
    """
    if kind.__name__ in STEPS:
        known = STEPS[kind.__name__].__module__
        warnings.warn(f"A plugin's {kind.__name__} takes the place of {known}'s.", stacklevel=2)
    STEPS[kind.__name__] = kind
    return kind


class Step(ABC):
    """A pipeline step. A subclass changes a :class:`ClipData` in :meth:`apply`.

    Any function from a dict to a dict is a step too.

    Attributes:
        added_channels: The names of the channels that it appends, by which a checkpoint's
            channels are matched with the data's.
        makes_points: Whether it replaces ``frames`` with ``points`` and ``features``.
        takes_tile: Whether its clip is a part of a scan, so that pictures join several.
        map_back: Whether to note each point's nearest sample, if it drops points. Inference
            switches this on.

    Example:
        >>> class Lift(Step):
        ...     def apply(self, clip):
        ...         clip.points = clip.points + [0, 1, 0]
    """

    added_channels: ClassVar[tuple[str, ...]] = ()
    makes_points: ClassVar[bool] = False
    takes_tile: ClassVar[bool] = False
    map_back: bool = False

    @abstractmethod
    def apply(self, clip: ClipData) -> None:
        """Replace the clip's fields. Do not write into its arrays, which may be the cache's."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        clip = results if isinstance(results, ClipData) else ClipData(results)
        self.apply(clip)
        if clip is not results:
            results.clear()
            results.update(clip)
        return results
