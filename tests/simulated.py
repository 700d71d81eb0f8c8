"""Short synthetic recordings of simulated people, and the axes that sensors give them in."""

from functools import cache

import numpy as np

from fourdet.simulation import Take, invent_action

# Each matrix takes a depth camera's points into a convention. The reader's `axes` take them back.
CONVENTIONS = {
    'ros': (np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), ['-y', '-z', 'x']),
    'opengl': (np.diag([1, -1, -1]), ['x', '-y', '-z']),
    'blender': (np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), ['x', '-z', 'y']),
}


@cache
def recording(action=0, person=0, draw=0):
    """``[12, 200, 3]`` in metres, in a camera's axes. Each ``draw`` has other points."""
    take = Take.draw(
        invent_action(np.random.default_rng(action)), np.random.default_rng([action, person, 1])
    )
    video = take.record(np.linspace(0, len(take) - 1, 12)).video
    rng = np.random.default_rng(draw)
    return np.stack([np.resize(rng.permutation(frame), (200, 3)) for frame in video])
