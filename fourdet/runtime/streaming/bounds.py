"""Watches what a model's own bounds crop from a stream's first frames."""

from fourdet.io import Video
from fourdet.io.columns import Columns

from ..cropping import NOTHING_FOUND, SUSPECT_SHARE, cropping_fault, uncropped
from ..predictor import Predictor
from ..screening import has_model_bounds

_FRAMES_PER_CHECK, _CHECKS = 10, 20


class BoundsWatch:
    """In another unit or with other axes, such a stream could otherwise look idle for ever.

    Attributes:
        fault: What is wrong. It lasts until the bounds keep most points again.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._reader = predictor, uncropped(predictor.reader)
        self._checks_left = _CHECKS if has_model_bounds(predictor) else 0
        self._frames: list = []
        self._kept, self.fault = 0, NOTHING_FOUND

    def see(self, columns: Columns, kept: int) -> None:
        """Take a frame, of which the bounds have kept so many points."""
        if not (self._checks_left or self.fault.faults) or not len(columns['x']):
            return
        if len(points := self._reader.points_of(columns)[0]):
            self._frames.append(points)
            self._kept += kept
        if len(self._frames) == _FRAMES_PER_CHECK:
            whole = Video.from_frames(self._frames, fps=self._reader.fps)
            if self._kept >= SUSPECT_SHARE * len(whole.points):
                self.fault = NOTHING_FOUND
            elif not self.fault.faults:
                self.fault = cropping_fault(whole, self._predictor)
            self._frames, self._kept = [], 0
            self._checks_left = max(self._checks_left - 1, 0)
