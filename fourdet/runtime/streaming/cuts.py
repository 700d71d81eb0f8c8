"""Finds the stretches of a recording that a classifier's stream would classify, without a model."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from fourdet.io import Recording, RecordingReader

from ..stream import DEFAULT_SETTINGS
from .actions import ActionPolicy
from .faults import StreamLog
from .intake import recorded_frames
from .policy import Answer, Settings, idle


class _CutsOnly(ActionPolicy):
    """Records the times of each action's first and last frame, instead of running a model."""

    def __init__(self, settings: Settings) -> None:
        no_predictor: Any = None
        super().__init__(no_predictor, settings, StreamLog())
        self.guesses = False
        self.times: list[tuple[float, float]] = []

    def _classify(self, final: bool) -> Answer:
        assert self._started is not None
        frames = self._action_frames(self._started, self._last_moved)
        if any(len(frame.points) for frame in frames):
            self.times.append((frames[0].time, frames[-1].time))
        return idle()


def stream_cuts(
    recording: Recording, reader: RecordingReader, settings: Settings | None = None
) -> list[tuple[int, int]]:
    """Return the ``(start, stop)`` frames of each stretch that a stream would classify.

    Args:
        settings: The stream's settings. The default is those of a model that is not calibrated.
    """
    defaults: Any = SimpleNamespace(**DEFAULT_SETTINGS)
    policy, times = _CutsOnly(settings or defaults), recording.video.timestamps
    for frame in recorded_frames(recording, reader, policy.delay):
        policy.take(frame)
    policy.flush()
    return [
        (int(np.searchsorted(times, first)), int(np.searchsorted(times, last, 'right')))
        for first, last in policy.times
    ]
