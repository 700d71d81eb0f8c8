"""The streaming settings that ``fourdet calibrate`` stores with a model."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from fourdet.errors import FourdetError


@dataclass(frozen=True)
class OutdatedCalibration:
    """What remains of a calibration after the model has changed. Its threshold is invalid."""

    min_motion: float
    pause: float

    @property
    def min_score(self) -> float:
        raise FourdetError(
            'This model has changed since it was calibrated, so its threshold no longer holds. Run '
            '`fourdet calibrate` on it, or give a threshold with --min-score (min_score).'
        )


@dataclass(frozen=True)
class Calibration:
    """A score threshold, the settings that it was chosen for, and the data that supports it.

    Attributes:
        min_score, min_motion, pause: As for :class:`StreamingRecognizer`.
        wanted_per_hour: The rate of false alarms that the user asked for.
        false_alarms: The number of false alarms that this threshold gave.
        hours: The length of the idle recordings in which they were counted.
    """

    min_score: float
    min_motion: float
    pause: float
    wanted_per_hour: float
    false_alarms: int
    hours: float

    @classmethod
    def from_stored(cls, values: Any) -> Any:
        """Read the calibration entry of a checkpoint or an ONNX file.

        Returns:
            None if there is no entry, and an :class:`OutdatedCalibration` if it has no threshold.
        """
        if values is None:
            return None
        try:
            stored = cls(**values) if 'min_score' in values else OutdatedCalibration(**values)
            in_range = all(0 <= value < math.inf for value in dataclasses.astuple(stored))
        except TypeError as error:
            raise ValueError(f'its calibration is damaged ({error})') from error
        shares = values.get('min_score', 0), stored.min_motion
        if not (in_range and max(shares) <= 1 and stored.pause):
            raise ValueError(f'its calibration is damaged ({values})')
        return stored


def stored_min_score(
    calibration: Calibration | OutdatedCalibration | None, default: float
) -> float:
    """Return the calibrated threshold, or the default if there is no valid one."""
    return calibration.min_score if isinstance(calibration, Calibration) else default
