"""What went wrong in a stream."""

import warnings
from collections import Counter

from ..screening import InputWarning

_COUNTED = (
    'frames',
    'gaps',
    'repeated_timestamps',
    'backward_timestamps',
    'dropped_frames',
    'dropped_points',
    'refusals',
)


class StreamLog:
    """Counts every fault, and warns of each kind once, since a stream may run for days."""

    def __init__(self) -> None:
        self._warned_of: set[str] = set()
        self.reset_counts()

    def reset_counts(self) -> None:
        """Start them all from 0."""
        self.checks: list[dict] | None = None  # Only a replay keeps them, since it has an end.
        self.counts = Counter(dict.fromkeys(_COUNTED, 0))

    def warn(self, kind: str, text: str) -> str:
        """Returns the whole message, also when its kind has been warned of before."""
        message = f'In the stream, {text}.'
        if kind not in self._warned_of:
            self._warned_of.add(kind)
            warnings.warn(message, InputWarning, stacklevel=2)
        return message
