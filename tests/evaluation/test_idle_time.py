import numpy as np
import pytest

from fourdet.evaluation.events import IdleClock
from fourdet.io import Video

FRAMES = np.random.default_rng(0).normal(size=(100, 4, 3))
TIMES = np.arange(100) / 10


def seconds(frames, times, clock=None):
    return (clock or IdleClock(fps=10)).seconds(Video.from_frames(frames, timestamps=times))


@pytest.mark.parametrize(
    'jumps', [0, 36_000 * (TIMES > 5), 2 * (np.arange(100) // 10), 60 * np.arange(100)]
)
def test_jumps_add_no_time(jumps):
    assert seconds(FRAMES, TIMES + jumps) == pytest.approx(10)


def test_repeated_stamps_and_repeated_stretches_count_once():
    assert seconds(FRAMES.repeat(2, axis=0), TIMES.repeat(2)) == pytest.approx(10)
    assert seconds(np.tile(FRAMES, (5, 1, 1)), np.arange(500) / 10) == pytest.approx(10.1)
    clock = IdleClock(fps=10)
    overlapping = seconds(FRAMES[:70], TIMES[:70], clock) + seconds(FRAMES[30:], TIMES[30:], clock)
    assert overlapping == pytest.approx(10.1)


def test_a_still_view_counts():
    assert seconds(FRAMES[:1].repeat(100, axis=0), TIMES) == pytest.approx(10)
