"""Finds the frames of a recording that a manifest's segments cover."""

from collections.abc import Sequence

import numpy as np

from fourdet.io import Recording
from fourdet.io.columns import SMALLEST_UNIX_TIME
from fourdet.spec.segment import Segment

_ROUNDING = 1e-5


def as_written(segment: Segment) -> tuple[float, float, bool]:
    """A segment's start and end as a manifest gives them, and whether they are frame numbers."""
    if segment.is_timed:
        return segment.start, segment.end, False
    return float(segment.frames.start), float(segment.frames.stop - 1), True


def frames_in_intervals(recording: Recording, segments: Sequence[Segment]) -> np.ndarray:
    """For each frame, the place of its segment in the list, or -1.

    Seconds count from the first frame, unless they are Unix times. Where one segment ends on the
    frame that the next starts on, that frame is the later one's.
    """
    times, intervals = recording.video.timestamps, list(map(as_written, segments))
    places = np.full(len(times), -1)
    if intervals[0][2] and (np.diff(recording.numbers) < 0).any():
        raise ValueError('its frame counter restarts, so give its intervals in seconds')
    elapsed, latest = times - times[0], -np.inf
    for place in sorted(range(len(intervals)), key=intervals.__getitem__):
        start, end, in_frames = intervals[place]
        clock = recording.numbers if in_frames else times if start > SMALLEST_UNIX_TIME else elapsed
        unit = 'frames' if in_frames else 'seconds'
        after = end + 1 if in_frames else end
        first, stop = np.searchsorted(clock, [start - _ROUNDING, after - _ROUNDING])
        # An end may be rounded up. One far beyond the recording is likely in another unit.
        if first == stop or end > clock[-1] + max(np.ptp(clock) / 2, 1):
            raise ValueError(
                f'the manifest labels {start:g} to {end:g} {unit} of it, which misses its frames '
                f'from {clock[0]:g} to {clock[-1]:g}. The columns start and end are seconds, and '
                'start_frame and end_frame are frame numbers. A time such as 1:30:00 is in hours, '
                'which a spreadsheet makes of 1:30'
            )
        if start < latest - _ROUNDING:
            raise ValueError(
                f"the manifest's intervals overlap from {start:g} to {latest:g} {unit}"
            )
        places[first:stop], latest = place, end
    return places
