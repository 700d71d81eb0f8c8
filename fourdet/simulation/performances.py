"""Varies an action as different people would, and interpolates its poses over time."""

from dataclasses import dataclass

import numpy as np

from .actions import Action
from .poses import (
    BEND,
    BOTH_FEET,
    ELBOWS,
    FEET,
    HANDS,
    HANGING,
    HEADING,
    HIPS,
    LEAN,
    PITCH,
    PLACE,
    SIZE,
    TRUNK,
    TWIST,
    standing,
)

# The standard deviations of a person's usual posture, and of their sway between key poses.
_POSTURE, _SWAY = np.zeros((2, SIZE))
_POSTURE[:6], _SWAY[:6] = (0.05, 0.03, 0.07) * 2, 0.025
_POSTURE[BOTH_FEET] = (0.04, 0, 0.05) * 2
_POSTURE[ELBOWS], _SWAY[ELBOWS] = 0.3, 0.15
_POSTURE[TRUNK], _SWAY[TRUNK] = (0.05, 0.025, 0.08), (0.025, 0.02, 0.06)
_POSTURE[HIPS], _SWAY[HIPS] = 0.012, (0.015, 0.006, 0.015)
# Where some people keep an idle hand: in front of the belly, on the hip, or raised as a guard.
_IDLE_HANDS = np.array([[-0.2, -0.75, 0.3], [0.1, -0.72, 0.0], [-0.1, -0.3, 0.4], [0.4, -0.8, 0.1]])


@dataclass(frozen=True)
class Performance:
    """One performance of an action, as key poses at given times.

    Attributes:
        keys: ``[K, poses.SIZE]`` key poses.
        times: ``[K]`` their times in seconds, in rising order. The recording starts at 0, so a key
            pose with a negative time comes before it.
        flow: ``[K]`` from 0, where the motion stops at a key pose, to 1, where it sweeps through.
        arc: From 0, where a hand moves in straight lines, to 1, where it swings about the shoulder.
        duration: The length of the recording in seconds.
    """

    keys: np.ndarray
    times: np.ndarray
    flow: np.ndarray
    arc: float
    duration: float

    def poses(self, seconds: np.ndarray) -> np.ndarray:
        """Interpolate ``[T, poses.SIZE]`` poses at ``[T]`` times, with a cubic spline."""
        hands = self.keys[:, :6].reshape(-1, 2, 3)
        keys, times = np.hstack([self.keys, np.sqrt((hands * hands).sum(axis=2))]), self.times
        slopes = np.zeros_like(keys)
        rates = self.flow[1:-1] / (times[2:] - times[:-2])
        slopes[1:-1] = (keys[2:] - keys[:-2]) * rates[:, None]
        before = np.clip(np.searchsorted(times, seconds) - 1, 0, len(times) - 2)
        span = (times[before + 1] - times[before])[:, None]
        u = np.clip((seconds - times[before])[:, None] / span, 0, 1)
        poses = keys[before] + u * u * (3 - 2 * u) * (keys[before + 1] - keys[before])
        poses += span * u * (1 - u) * ((1 - u) * slopes[before] - u * slopes[before + 1])
        hands = poses[:, :6].reshape(-1, 2, 3)
        stretch = poses[:, SIZE:] / np.maximum(np.sqrt((hands * hands).sum(axis=2)), 0.3)
        poses[:, :6] *= (1 + self.arc * (stretch - 1)).repeat(3, axis=1)
        return poses[:, :SIZE]


def perform(action: Action, rng: np.random.Generator, variety: float = 1.0) -> Performance:
    """Perform an action in the style of a random person.

    People differ in where and how large they gesture, in their pace and number of repeats, in how
    the rest of the body joins in, and in when the recording starts and stops.

    Args:
        variety: A factor on how far this person's poses differ from the action's key poses.
    """
    keys = _in_own_style(action.keys, rng, variety)
    repeats = action.repeats
    if repeats > 1:
        repeats = max(1 + (repeats > 2), repeats + int(rng.integers(-1, 2)))
    elif action.upper_body and rng.random() < 0.06 * variety:
        repeats = 2
    keys = np.tile(keys, (repeats, 1))
    if action.stride:
        way = np.array([np.sin(keys[0, HEADING]), 0, np.cos(keys[0, HEADING])])
        rounds = (np.arange(len(keys)) - len(keys) / 2) / len(action.keys)
        keys[:, PLACE] += np.outer(action.stride * rounds, way)
    gaps, flow = [action.seconds] * (len(keys) - 1), [action.flow] * len(keys)
    if action.start is not None:
        keys, flow = np.vstack([action.start, action.start, keys]), [0.0, 0.0, *flow]
        gaps = [rng.triangular(0.02, 0.2, 1.3), max(action.seconds, 0.5), *gaps]
    if action.end is not None:
        keys, flow = np.vstack([keys, action.end, action.end]), [*flow, 0.0, 0.0]
        gaps = [*gaps, max(action.seconds, 0.5), rng.triangular(0.02, 0.1, 0.9)]
    _join_in(keys, rng, variety)
    keys += variety * (_POSTURE * rng.standard_normal(SIZE) + _SWAY * rng.normal(size=keys.shape))

    paces = np.exp(
        rng.normal(0, 0.2) + rng.normal(0, 0.1 if action.repeats > 1 else 0.25, len(gaps))
    )
    times = np.append(0, np.cumsum(gaps * paces))
    # Some recordings start after the motion has begun, or stop before it has ended.
    first, last = 0.0, times[-1]
    if action.start is not None and rng.random() < 0.15:
        first = rng.uniform(times[1], 0.4 * times[1] + 0.6 * times[2])
    if action.end is not None and rng.random() < 0.2:
        last = rng.uniform(0.7 * times[-3] + 0.3 * times[-2], times[-2])
    own_flow = np.clip(np.array(flow) * rng.uniform(0.7, 1.3), 0, 1)
    return Performance(keys, times - first, own_flow, rng.uniform(0, 0.9), last - first)


def _in_own_style(keys: np.ndarray, rng: np.random.Generator, variety: float) -> np.ndarray:
    """Return ``[K, SIZE]`` key poses in which each hand's path is moved, resized and slanted."""
    rest = standing(1)
    styled = keys.copy()
    body = slice(FEET[0].start, HEADING)
    styled[:, body] *= np.exp(variety * rng.normal(0, [0.2] * 11 + [0.1] * 6))
    styled[:, HEADING:] += variety * rng.normal(0, 0.15, 3) * (keys[:, HEADING:] != 0)
    styled[:, PITCH:] = np.clip(styled[:, PITCH:], -1.5, 1.5)
    shape = np.exp(variety * rng.normal(-0.05, 0.27)) * (
        np.eye(3) + variety * rng.normal(0, 0.15, (3, 3))
    )
    shift = variety * rng.normal(0, [0.11, 0.14, 0.11])
    are_joined = np.ptp(keys[:, 0] + keys[:, 3]) < 1e-6 < np.ptp(keys[:, 0])
    for side, hand in enumerate(HANDS):
        is_moving = np.abs(keys[:, hand] - rest[:, hand]).max(axis=1) > 0.2
        if is_moving.any():
            path = keys[is_moving, hand]
            middle = path.mean(axis=0)
            # Hands that hold the same object shift together. Otherwise they mirror each other.
            sign = np.array([-1 if side and are_joined else 1, 1, 1])
            path = middle + sign * (sign * (path - middle) @ shape + shift)
            styled[is_moving, hand] = path + variety * rng.normal(0, 0.06, path.shape)
    return styled


def _join_in(keys: np.ndarray, rng: np.random.Generator, variety: float) -> None:
    """Change ``keys`` in place, so that the trunk, the feet and an idle hand join in the action."""
    left, right = keys[:, HANDS[0]] - HANGING, keys[:, HANDS[1]] - HANGING
    effort = np.minimum(np.abs(left).max(axis=1) + np.abs(right).max(axis=1), 1)
    vigour = variety * rng.exponential(1.0)
    keys[:, TWIST] += 0.25 * vigour * (right[:, 2] - left[:, 2] + 0.7 * (left[:, 0] - right[:, 0]))
    keys[:, BEND] += 0.05 * vigour * (left[:, 2] + right[:, 2] - 0.5 * (left[:, 1] + right[:, 1]))
    keys[:, LEAN] += 0.03 * vigour * (right[:, 1] - left[:, 1])
    if rng.random() < 0.15 * variety:  # A small step.
        step = rng.normal(0, [0.08, 0, 0.16])
        keys[:, FEET[rng.integers(2)]] += np.outer(effort, step)
        keys[:, HIPS] += np.outer(effort, [0, -0.03, step[2] / 2])
    for hand, motion in zip(HANDS, (left, right), strict=True):
        if np.abs(motion).max() > 0.2 or (habit := rng.random()) > 0.4 * variety:
            continue
        if habit < 0.2:  # The idle hand swings along.
            keys[1:-1, hand] += rng.normal([0.08, 0.1, 0.08], 0.13, (len(keys) - 2, 3))
        else:  # The idle hand is held in one place, throughout or only during the action.
            held = slice(None) if habit < 0.27 else slice(2, -2)
            keys[held, hand] = _IDLE_HANDS[rng.integers(len(_IDLE_HANDS))] + rng.normal(0, 0.08, 3)
