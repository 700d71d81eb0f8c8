"""Invents random actions: gestures, kicks, bends, walking, jumping, sitting and falling."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from .gestures import invent_gesture, reachable_place
from .poses import (
    BEND,
    BOTH_HANDS,
    ELBOWS,
    FEET,
    HANDS,
    HANGING,
    HEADING,
    HIPS,
    LEAN,
    PITCH,
    PLACE,
    ROLL,
    TRUNK,
    TWIST,
    mirrored,
    standing,
)

_HALF_SHOULDERS = 0.3  # In arm lengths.


@dataclass(frozen=True)
class Action:
    """What all performances of an action have in common.

    Attributes:
        keys: ``[K, poses.SIZE]`` key poses that the action passes through.
        seconds: The usual time from one key pose to the next.
        flow: From 0, where the motion stops at each key pose, to 1, where it sweeps through.
        repeats: How many times the sequence of key poses is usually performed.
        start, end: ``[poses.SIZE]`` resting poses before and after the action. With None, a
            recording starts or stops in the middle of the motion.
        stride: How many metres the body moves forwards in each repeat.
        upper_body: Whether the action can be recognised without seeing the legs.
    """

    keys: np.ndarray
    seconds: float
    flow: float = 0.0
    repeats: int = 1
    start: np.ndarray | None = dataclasses.field(default_factory=lambda: standing(1)[0])
    end: np.ndarray | None = dataclasses.field(default_factory=lambda: standing(1)[0])
    stride: float = 0.0
    upper_body: bool = False

    def replace(self, **changes: object) -> 'Action':
        """Return a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def mirrored(self) -> 'Action':
        """Return the action with left and right swapped."""
        start, end = (None if rest is None else mirrored(rest) for rest in (self.start, self.end))
        return self.replace(keys=mirrored(self.keys), start=start, end=end)

    def reversed(self) -> 'Action':
        """Return the action played backwards."""
        keys = self.keys[::-1].copy()
        return self.replace(keys=keys, start=self.end, end=self.start, stride=-self.stride)


def invent_action(rng: np.random.Generator) -> Action:
    """Invent an action. Most are hand gestures, because those are the hardest to tell apart."""
    action = _KINDS[np.searchsorted(_SHARES, rng.random())](rng)
    return action.mirrored() if rng.random() < 0.5 else action


def similar_action(action: Action, rng: np.random.Generator) -> Action:
    """Invent a different action that is easily mistaken for this one."""
    keys, change = action.keys.copy(), rng.random()
    activity = [np.abs(keys[:, hand] - HANGING).max() for hand in HANDS]
    hand, other = HANDS if activity[0] > activity[1] else HANDS[::-1]
    is_gesture = max(activity) > 0.6
    # Some actions, such as a wave, look the same when they are played backwards.
    has_order = len(keys) > 1 + (action.repeats > 1) and (keys != keys[::-1]).any()
    if change < 0.12 and has_order and not action.stride:
        return action.reversed()
    # In whole-body actions, people's arms vary too much for a change of the arms to stand out.
    if not action.upper_body and change > 0.5:
        return invent_action(rng)
    if is_gesture and change < 0.55:  # Draw a different path around the same place.
        gesture = invent_gesture(rng)
        middle = keys[:, hand].mean(axis=0)
        body = keys[np.linspace(0, len(keys) - 1, len(gesture.places)).round().astype(int)]
        is_symmetric = (keys[:, hand] == keys[:, other]).all()
        body[:, hand] = gesture.places + 0.7 * (middle - gesture.places.mean(axis=0))
        if is_symmetric:
            body[:, other] = body[:, hand]
        if action.end is not None:
            timing = {'seconds': gesture.seconds, 'flow': gesture.flow, 'repeats': gesture.repeats}
            return action.replace(keys=body, **timing)
    if is_gesture and change < 0.7:  # Move the same path to another place.
        keys[:, hand] += _step_towards(keys[:, hand].mean(axis=0), reachable_place(rng))
    elif is_gesture and change < 0.8:  # Add or remove the second hand.
        keys[:, other] = HANGING if min(activity) > 0.6 else keys[:, hand]
    elif is_gesture or change < 0.3:  # Change one key pose.
        key = rng.integers(len(keys))
        keys[key, hand] += _step_towards(keys[key, hand], reachable_place(rng))
    else:
        keys[:, TRUNK] += rng.choice((-0.4, 0.4), 3) * (np.arange(3) == rng.integers(3))
    return action.replace(keys=keys)


def _step_towards(start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return a ``[3]`` shift towards ``goal``, larger than performers normally differ by."""
    return 0.75 * (goal - start) / max(float(np.linalg.norm(goal - start)), 1e-6)


def _gesture(rng: np.random.Generator) -> Action:
    gesture = invent_gesture(rng)
    path, keys = gesture.places, standing(len(gesture.places))
    keys[:, HANDS[0]] = path
    if (second := rng.random()) < 0.17:  # The hands mirror each other, and rarely cross.
        path[:, 0] = np.maximum(path[:, 0], -_HALF_SHOULDERS - 0.3 * (rng.random() < 0.2))
        keys[:, HANDS[0]] = keys[:, HANDS[1]] = path
    elif second < 0.27:  # The hands move together, as if holding a bat.
        keys[:, HANDS[0]] = path * [1, 1, 0.8] - [_HALF_SHOULDERS, 0, 0]
        keys[:, HANDS[1]] = path * [-1, 1, 0.8] - [_HALF_SHOULDERS, 0, 0]
        keys[:, TWIST] = 0.7 * path[:, 0]
    elif second < 0.31:  # The hands take turns.
        keys[:, HANDS[1]] = np.roll(path, len(path) // 2, axis=0)
    elif second < 0.38:  # The second hand is held in one place for a while.
        keys[: rng.integers(len(keys)) + 1, HANDS[1]] = reachable_place(rng)
    keys[:, ELBOWS] = rng.uniform(0, 0.6)
    if rng.random() < 0.2:  # The trunk joins in.
        keys[:, TRUNK] += rng.normal([0.15, 0, 0], [0.15, 0.1, 0.3], (len(keys), 3))
    return Action(keys, gesture.seconds, gesture.flow, gesture.repeats, upper_body=True)


def _leg_motion(rng: np.random.Generator) -> Action:
    """Invent a kick, a raised knee, a step or a lunge."""
    keys = standing(2)
    angle = rng.choice((0, 0, 0.7, math.pi / 2, math.pi / 2, math.pi)) + rng.normal(0, 0.15)
    way = np.array([math.sin(angle), 0, math.cos(angle)])
    if rng.random() < 0.65:
        lift = rng.uniform(0.5, 1.4)  # The leg's angle from the vertical.
        length = 0.85 if rng.random() < 0.75 else 0.55
        keys[1, FEET[0]] = length * math.sin(lift) * way + [0, 0.85 - length * math.cos(lift), 0]
        keys[0, FEET[0]] = rng.uniform(-0.2, 0.15) * way + [0, rng.uniform(0.05, 0.35), 0]
        keys[1, [LEAN, BEND]] = -0.25 * lift * way[[0, 2]]
        keys[:, HIPS.start] = -0.06
    else:
        reach = rng.uniform(0.4, 0.9)
        keys[0, FEET[0]], keys[1, FEET[0]] = reach * way / 2 + [0, 0.12, 0], reach * way
        keys[:, HIPS] = np.outer([0.2, 0.55], reach * way - [0, rng.uniform(0.2, 0.9) * reach, 0])
    if rng.random() < 0.2:
        keys[:, HANDS[rng.integers(2)]] = reachable_place(rng)
    return Action(keys, rng.uniform(0.25, 0.5), 0.5, 1 if rng.random() < 0.8 else 2)


def _trunk_motion(rng: np.random.Generator) -> Action:
    """Invent a bow, a squat, a reach for the floor, a side bend or a twist."""
    keys, kind = standing(2), rng.random()
    if kind < 0.7:
        bend, squat = rng.uniform(0.3, 1.6), rng.uniform(0, 0.5) * (rng.random() < 0.6)
        keys[:, BEND], keys[:, HIPS] = bend, (0, -squat, -0.12 * bend - 0.3 * squat)
        keys[:, BOTH_HANDS] += np.tile([0, 0, rng.uniform(0, 0.4)], 2)
    else:
        other_way = -1 if rng.random() < 0.6 else 1
        keys[:, LEAN if kind < 0.85 else TWIST] = rng.uniform(0.35, 0.8) * np.array([1, other_way])
    if rng.random() < 0.35:
        keys[:, HANDS[0]] = reachable_place(rng)
        if rng.random() < 0.6:
            keys[:, HANDS[1]] = keys[:, HANDS[0]]
    return Action(keys, rng.uniform(0.25, 0.6))


def _gait(rng: np.random.Generator) -> Action:
    """Invent a walk or a run, on the spot or across the view."""
    keys, phase = standing(4), np.arange(4) * math.pi / 2
    is_running, step = rng.random() < 0.5, rng.uniform(0.2, 0.4) * (rng.random() < 0.55)
    lift = rng.uniform(0.15, 0.4) if is_running or not step else 0.1
    arm = np.array([0, -0.5, 0.4]) if is_running else HANGING
    for side, sign in enumerate((1, -1)):
        raised = np.maximum(sign * np.cos(phase), 0)
        forwards = sign * step * np.sin(phase) + rng.uniform(-0.15, 0.05) * raised
        keys[:, FEET[side]] = np.stack([0 * phase, lift * raised, forwards], axis=1)
        swing = -sign * (np.sin(phase) if step else np.cos(phase))
        keys[:, HANDS[side]] = arm + np.outer(swing, [0, 0.15 * is_running, 0.25])
    keys[:, PLACE.start + 1] = 0.03 * is_running * np.cos(2 * phase)
    keys[:, BEND] = rng.uniform(0, 0.2)
    if step:
        keys[:, HEADING] = rng.integers(4) * math.pi / 2
    if rng.random() < 0.15:
        keys[:, HANDS[0]] = reachable_place(rng)
    seconds, repeats = (0.18, 4) if is_running else (0.28, 2)
    rest = None if step or rng.random() < 0.5 else standing(1)[0]
    return Action(keys, seconds, 1.0, repeats // (1 + bool(step)) + 1, rest, rest, stride=3 * step)


def _jump(rng: np.random.Generator) -> Action:
    keys = standing(2)
    keys[0, HIPS], keys[0, BEND] = (0, -rng.uniform(0.05, 0.3), -0.05), rng.uniform(0, 0.5)
    keys[1, PLACE.start + 1] = rng.uniform(0.08, 0.35)
    if rng.random() < 0.6:
        keys[1, HANDS[0]] = keys[1, HANDS[1]] = reachable_place(rng)
    if rng.random() < 0.4:
        keys[1, FEET[0].start] = keys[1, FEET[1].start] = 0.25
    elif rng.random() < 0.3:
        keys[:, FEET[0]] = (0, 0.3, -0.25)
    return Action(keys, rng.uniform(0.25, 0.4), 0.0, int(rng.integers(1, 4)))


def _seated(poses: np.ndarray) -> np.ndarray:
    """Move ``[K, SIZE]`` standing poses onto a chair, with any idle hands in the lap."""
    poses = poses.copy()
    poses[:, HIPS] = (0, -0.42, -0.4)
    for hand in HANDS:
        poses[(poses[:, hand] == HANGING).all(axis=1), hand] = (-0.05, -0.7, 0.5)
    return poses


def _seated_gesture(rng: np.random.Generator) -> Action:
    action, rest = _gesture(rng), _seated(standing(1))[0]
    return action.replace(keys=_seated(action.keys), start=rest, end=rest)


def _sit_or_rise(rng: np.random.Generator) -> Action:
    keys = standing(1)
    keys[0, HIPS], keys[0, BEND] = (0, -0.3, -0.28), rng.uniform(0.4, 0.8)
    action = Action(keys, rng.uniform(0.5, 0.9), 1.0, end=_seated(standing(1))[0])
    return action.reversed() if rng.random() < 0.5 else action


def _fall(rng: np.random.Generator) -> Action:
    """Invent a fall in any direction, or a way of lying down or getting up."""
    poses, angle = standing(3), rng.integers(4) * math.pi / 2 + rng.normal(0, 0.3)
    poses[:, [PITCH, ROLL]] = np.outer([0.2, 0.8, 1.45], [math.cos(angle), math.sin(angle)])
    poses[:, HIPS.start + 1] = -rng.uniform(0.05, 0.5) * np.array([0.6, 1, 0.3])
    poses[:2, BEND] = rng.uniform(0, 0.8)
    for hand in HANDS:
        poses[1, hand] = reachable_place(rng)
    is_slow = rng.random() < 0.4
    action = Action(poses[:2], 0.9 if is_slow else 0.35, 1.0, end=poses[2])
    return action.reversed() if is_slow and rng.random() < 0.5 else action


def _one_then_another(rng: np.random.Generator) -> Action:
    first = (_trunk_motion, _trunk_motion, _leg_motion, _gesture)[rng.integers(4)](rng)
    second = _gesture(rng)
    keys = np.concatenate([first.keys[:3], second.keys[:4]])
    return Action(keys, (first.seconds + second.seconds) / 2, second.flow)


_KINDS, _WEIGHTS = zip(
    (_gesture, 62),
    (_leg_motion, 7),
    (_trunk_motion, 6),
    (_gait, 6),
    (_jump, 3),
    (_seated_gesture, 4),
    (_sit_or_rise, 2),
    (_fall, 3),
    (_one_then_another, 7),
    strict=True,
)
_SHARES = np.cumsum(_WEIGHTS) / sum(_WEIGHTS)
