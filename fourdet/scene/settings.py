"""The settings for finding subjects in a scene."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fourdet.errors import FourdetError


@dataclass(frozen=True)
class SceneSettings:
    """Settings for finding subjects. Lengths are in the data's unit, and times are in seconds.

    Args:
        cell_size: The side of a voxel. Objects that are closer together than about one voxel count
            as touching, and a motion must cover about two voxels to be seen. The default is 1/64 of
            the distance from the sensor to the nearer points, or more for sparse clouds.
        sensor: The position of the sensor. Set it if the points are in world coordinates.
        min_cells: The number of voxels that a new subject must fill.
        min_seconds: In a recording, tracks that are visible for less time than this are dropped.
        max_gap: A subject that is hidden for longer than this gets a new track number.
        memory: In a stream, a subject that has not moved for this long becomes background.

    Example:
        >>> SceneSettings.from_settings({'cell_size': 0.05, 'sensor': [0, 0, 2.2]}).sensor
        (0.0, 0.0, 2.2)
    """

    cell_size: float | None = None
    sensor: Sequence[float] = (0.0, 0.0, 0.0)
    min_cells: int = 30
    min_seconds: float = 0.3
    max_gap: float = 1.5
    memory: float = 30.0

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any] | None) -> 'SceneSettings':
        """Create the settings from a dict in a config or a checkpoint."""
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := [name for name in settings or () if name not in known]:
            raise FourdetError(f'There is no scene setting {unknown[0]!r}. Choose from {known}.')
        return cls(**(settings or {}))

    def to_settings(self) -> dict[str, Any]:
        """Return the settings as a dict of plain values, which ``from_settings`` accepts."""
        return {**dataclasses.asdict(self), 'sensor': list(self.sensor)}

    def __post_init__(self) -> None:
        for name in ('cell_size', 'min_cells', 'min_seconds', 'max_gap', 'memory'):
            if (value := getattr(self, name)) is None and name == 'cell_size':
                continue
            if not (_is_number(value) and value > 0):
                raise FourdetError(
                    f'The scene setting {name} must be a number above 0, got {value!r}.'
                )
            object.__setattr__(
                self, name, math.ceil(value) if name == 'min_cells' else float(value)
            )
        sensor = list(self.sensor) if hasattr(self.sensor, '__len__') else []
        if len(sensor) != 3 or not all(map(_is_number, sensor)):
            raise FourdetError(
                f'The scene setting sensor must be three numbers, X,Y,Z, got {self.sensor!r}.'
            )
        object.__setattr__(self, 'sensor', tuple(map(float, sensor)))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
