"""Models a body as capsules. It turns poses into joints, and joints into shapes to be filmed."""

from dataclasses import dataclass

import numpy as np

from .poses import (
    BEND,
    BOTH_FEET,
    BOTH_HANDS,
    ELBOWS,
    HEADING,
    HIPS,
    LEAN,
    PITCH,
    PLACE,
    ROLL,
    TWIST,
)

_PAIRS = ('shoulder', 'elbow', 'hand', 'hip', 'knee', 'foot')
JOINTS = ('pelvis', 'neck', 'head', *(f'{s} {pair}' for pair in _PAIRS for s in ('left', 'right')))
"""The joints' names, in their order."""
AVERAGE_HEIGHT = 1.72

# Converts (outwards, up, forwards) to (x, y, z), for the left and for the right side.
_SIDES = np.array([[1.0, 1, 1], [-1, 1, 1]])
# The average of Body.lengths, in metres. The arm is measured to the palm.
_LENGTHS = np.array([0.17, 0.66, 0.53, 0.09, 0.83, 0.16])
_ANKLE = 0.07


def _blend(**shares: float) -> np.ndarray:
    """Return ``[joints]`` weights that describe a point as a weighted sum of joints."""
    return np.array([shares.get(name.replace(' ', '_'), 0.0) for name in JOINTS])


def _capsules_of(side: str) -> list[tuple[np.ndarray, np.ndarray, float, float]]:
    """List the capsules of the left or right side, each as its two ends and their two radii."""
    shoulder, elbow, hand, hip, knee, foot = (_blend(**{f'{side}_{pair}': 1}) for pair in _PAIRS)
    neck, pelvis = _blend(neck=1), _blend(pelvis=1)
    chest = 0.4 * shoulder + 0.4 * neck + 0.2 * pelvis
    wrist = 0.75 * hand + 0.25 * elbow
    return [
        (chest, 0.8 * hip + 0.2 * pelvis, 0.11, 0.11),
        (neck, shoulder, 0.055, 0.06),
        (shoulder, elbow, 0.055, 0.047),
        (elbow, wrist, 0.045, 0.033),
        (wrist, 1.12 * hand - 0.12 * elbow, 0.04, 0.035),
        (hip, knee, 0.09, 0.062),
        (knee, foot, 0.06, 0.05),
    ]


_CAPSULES = [
    (_blend(neck=1), _blend(head=1), 0.05, 0.05),
    (_blend(neck=0.25, head=0.75), _blend(neck=-0.1, head=1.1), 0.075, 0.088),
    (_blend(neck=0.6, pelvis=0.4), _blend(neck=0.15, pelvis=0.85), 0.11, 0.125),
    *_capsules_of('left'),
    *_capsules_of('right'),
    # Only some bodies have these: a skirt or a long coat, and something in each hand.
    (_blend(pelvis=1), _blend(left_knee=0.5, right_knee=0.5), 0.14, 0.17),
    (_blend(left_hand=1), _blend(left_hand=1.7, left_elbow=-0.7), 0.03, 0.04),
    (_blend(right_hand=1), _blend(right_hand=1.7, right_elbow=-0.7), 0.03, 0.04),
]
_ENDS = np.array([capsule[:2] for capsule in _CAPSULES]).reshape(-1, len(JOINTS))
_RADII = np.array([capsule[2:] for capsule in _CAPSULES])
_SHARE_WITH_EXTRAS = np.array([0.1, 0.03, 0.03])


@dataclass(frozen=True)
class Body:
    """A person's build and clothes.

    Attributes:
        height: The person's height in metres.
        lengths: ``[6]`` half the shoulder width, the arm, the trunk, half the hip width, the leg
            and the neck. They are in metres, for a body that is scaled to the average height.
        radii: ``[capsules, 2]`` the radius at each end of each capsule, at the same scale. A
            radius of 0 leaves the capsule out.
        folds: ``[capsules, 2, 3]`` how far the clothes shift each end away from the bone.
    """

    height: float
    lengths: np.ndarray
    radii: np.ndarray
    folds: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator) -> 'Body':
        """Draw a random person, from a thin child to a heavy adult in a coat."""
        girth = rng.uniform(0.85, 1.4)
        lengths = _LENGTHS * (1 + rng.normal(0, [0.07, 0.05, 0.05, 0.1, 0.05, 0.08]))
        lengths[[0, 3]] *= girth**0.4
        radii = _RADII * girth * (1 + rng.normal(0, 0.08, _RADII.shape))
        radii[:2] /= girth**0.8  # Heads vary less than the rest of the body.
        radii[-3:] *= (rng.random(3) < _SHARE_WITH_EXTRAS)[:, None]
        folds = rng.normal(0, 0.008, (*radii.shape, 3))
        return cls(rng.triangular(1.2, AVERAGE_HEIGHT, 2.0), lengths, radii, folds)

    def joints(self, poses: np.ndarray) -> np.ndarray:
        """Convert ``[T, poses.SIZE]`` poses to ``[T, joints, 3]`` joint positions in metres."""
        shoulder, arm, trunk, hip, leg, neck = self.lengths
        facing = _turn(1, poses[:, TWIST])
        upper = _turn(0, poses[:, BEND]) @ _turn(2, -poses[:, LEAN]) @ facing
        pelvis = poses[:, None, HIPS] + [0, _ANKLE + 0.99 * leg, 0]
        top = [[0, trunk, 0], [0, trunk + neck, 0.03], *(_SIDES * [shoulder, trunk - 0.065, 0])]
        spine = pelvis + np.array(top) @ upper.swapaxes(1, 2)
        hips = pelvis + _SIDES * [hip, 0, 0] @ _turn(1, poses[:, TWIST] / 2).swapaxes(1, 2)

        # Arms hang by gravity, so their targets turn with the trunk but do not tilt with it.
        reach = poses[:, BOTH_HANDS].reshape(-1, 2, 3).copy()
        over_trunk = np.clip(-6 * reach[..., 0], 0, 1) * np.clip(4 * (0.6 - reach[..., 1]), 0, 1)
        reach[..., 2] += over_trunk * np.maximum(0.28 - reach[..., 2], 0)
        outwards = np.maximum(0.35 + poses[:, ELBOWS, None], 0.1) * [1, 0, 0] + [0, -0.8, -0.45]
        reach, outwards = (x * _SIDES @ facing.swapaxes(1, 2) for x in (arm * reach, outwards))
        elbows, hands = _bend_limb(spine[:, 2:], reach, outwards, arm, 0.45)

        feet = _SIDES * (poses[:, BOTH_FEET].reshape(-1, 2, 3) + [1.25 * hip, _ANKLE, 0])
        knees, feet = _bend_limb(hips, feet - hips, _SIDES * [0.2, 0.35, 1], leg, 0.5)

        joints = np.concatenate([pelvis, spine, elbows, hands, hips, knees, feet], axis=1)
        whole = _turn(1, poses[:, HEADING]) @ _turn(0, poses[:, PITCH]) @ _turn(2, -poses[:, ROLL])
        joints = joints @ whole.swapaxes(1, 2) + poses[:, None, PLACE]
        joints[..., 1] = np.maximum(joints[..., 1], 0.04)  # Nothing sinks into the floor.
        return joints * (self.height / AVERAGE_HEIGHT)

    def capsules(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the capsules' ``[T, capsules, 2, 3]`` ends and ``[capsules, 2]`` radii."""
        ends = (_ENDS @ joints).reshape(len(joints), -1, 2, 3) + self.folds
        is_there = self.radii[:, 0] > 0
        return ends[:, is_there], self.radii[is_there] * (self.height / AVERAGE_HEIGHT)


def _turn(axis: int, angles: np.ndarray) -> np.ndarray:
    """Return ``[T, 3, 3]`` matrices that rotate about one axis by ``[T]`` angles."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, second, first] = sines = np.sin(angles)
    matrices[:, first, second] = -sines
    return matrices


def _bend_limb(
    root: np.ndarray, reach: np.ndarray, towards: np.ndarray, length: float, upper_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the inverse kinematics of both arms or both legs, each made of two bones.

    The hand or foot gets as close to ``root + reach`` as it can, and the elbow or knee points in
    the direction ``towards``.

    Returns:
        The ``[T, 2, 3]`` elbows or knees, and the ``[T, 2, 3]`` hands or feet.
    """
    upper, lower = upper_share * length, (1 - upper_share) * length
    wanted = np.sqrt((reach * reach).sum(axis=2, keepdims=True)) + 1e-9
    way, distance = reach / wanted, np.clip(wanted, 0.25 * length, 0.998 * length)
    along = (distance * distance + upper * upper - lower * lower) / (2 * distance)
    across = towards - way * (towards * way).sum(axis=2, keepdims=True)
    across /= np.sqrt((across * across).sum(axis=2, keepdims=True)) + 1e-9
    middle = root + along * way + np.sqrt(upper * upper - along * along) * across
    return middle, root + distance * way
