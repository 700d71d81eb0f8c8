"""How long a sensor has really watched, in recordings in which nothing happens."""

import numpy as np

from fourdet.io import Video
from fourdet.io.clock import typical_step

# A step of more than so many usual ones is a gap, or a jump of the clock.
_LONGEST_STEP = 3


class IdleClock:
    """Counts only the time that frames cover, and each stretch of frames only once.

    Args:
        fps: The frame rate that the recordings should have.
    """

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._changes: set[tuple[int, int]] = set()

    def seconds(self, video: Video) -> float:
        """The time that a recording adds. A gap or a jump of its clock counts as one frame."""
        steps = np.diff(video.timestamps)
        usual = typical_step(video.timestamps)
        usual = usual if 0 < usual <= _LONGEST_STEP / self._fps else 1 / self._fps
        steps[steps > _LONGEST_STEP * usual] = usual
        frames = [hash(video[frame].tobytes()) for frame in range(len(video))]
        for place, change in enumerate(zip(frames, frames[1:], strict=False)):
            # A still or empty view repeats itself, but the same change twice is a copy.
            if change[0] != change[1] and change in self._changes:
                steps[place] = 0
            self._changes.add(change)
        return float(steps.sum()) + usual
