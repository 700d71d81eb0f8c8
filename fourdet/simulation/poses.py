"""Defines a pose as a row of numbers, which can be interpolated, scaled and mirrored.

The performer stands at the origin, with y up, z forwards and x to their left. For hands and feet,
the first coordinate points outwards instead of along x, so the same numbers describe mirror images
on the two sides. Lengths are in metres, on a body of average height, and angles are in radians.
"""

import numpy as np

HANDS = (slice(0, 3), slice(3, 6))
"""The left and the right hand: outwards, up and forwards from its shoulder, in arm lengths."""
FEET = (slice(6, 9), slice(9, 12))
"""Each foot: outwards, up and forwards from where it stands."""
ELBOWS = slice(12, 14)
"""How far each elbow points outwards instead of down."""
BEND, LEAN, TWIST = 14, 15, 16
"""The trunk's angles: forwards, to the left, and turning to the left."""
HIPS = slice(17, 20)
"""How far the hips have moved from above the feet."""
PLACE = slice(20, 23)
"""How far the whole body has moved."""
HEADING, PITCH, ROLL = 23, 24, 25
"""The whole body's angles: turning to the left, and tipping over forwards and to the left."""
SIZE = 26

BOTH_HANDS, BOTH_FEET, TRUNK = slice(0, 6), slice(6, 12), slice(BEND, TWIST + 1)
HANGING = np.array([0.07, -0.98, 0.05])
"""The position of a hand that hangs at rest."""

_SWAP_SIDES = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8, 13, 12, *range(BEND, SIZE)]
_MIRROR_SIGNS = np.ones(SIZE)
_MIRROR_SIGNS[[LEAN, TWIST, HIPS.start, PLACE.start, HEADING, ROLL]] = -1


def standing(count: int) -> np.ndarray:
    """Return ``[count, SIZE]`` poses of someone who stands at rest."""
    poses = np.zeros((count, SIZE))
    poses[:, HANDS[0]] = poses[:, HANDS[1]] = HANGING
    return poses


def mirrored(poses: np.ndarray) -> np.ndarray:
    """Swap left and right in ``[..., SIZE]`` poses."""
    return poses[..., _SWAP_SIDES] * _MIRROR_SIGNS
