import numpy as np
import pytest

from fourdet.checks.orientation import Orientation
from fourdet.checks.shapes import shapes_of
from fourdet.io import Video

X, Y, Z = np.eye(3)


def swipe(direction, rng, flip=(1, 1, 1)):
    """The shape of a cloud that moves in this direction, two metres from the sensor."""
    path = 0.05 * np.arange(16)[:, None, None] * direction
    frames = (rng.normal(2 * Z, 0.1, (16, 128, 3)) + path) * flip
    return shapes_of(Video.from_frames(list(frames), fps=10))[0]


@pytest.mark.parametrize('directions', [[X, Y, Z], [X, -X, Y], [X, -X, Y, -Y, Z]])
def test_classes_that_are_rotations_of_each_other_are_not_refused(directions):
    rng = np.random.default_rng(0)
    detector = Orientation.fit([swipe(way, rng) for way in directions for _ in range(10)])
    sound = [swipe(way, rng) for way in directions for _ in range(5)]
    assert [shape for shape in sound if detector.correction([shape]) is not None] == []
    behind_the_sensor = swipe(Y, rng, flip=(1, -1, -1))
    assert detector.correction([behind_the_sensor]) is not None
