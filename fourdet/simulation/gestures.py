"""Invents paths for one hand.

A position is (outwards, up, forwards) from the hand's shoulder, measured in arm lengths.
"""

import math
from typing import NamedTuple

import numpy as np

# The mouth, the top of the head, the ear, the chest, the other shoulder, the hip, and in front.
_LANDMARKS = np.array(
    [
        [-0.25, 0.2, 0.28],
        [-0.15, 0.55, 0.05],
        [0.0, 0.3, 0.05],
        [-0.25, -0.25, 0.3],
        [-0.55, 0.0, 0.25],
        [0.05, -0.7, 0.05],
        [-0.28, -0.1, 0.7],
    ]
)


class Gesture(NamedTuple):
    """The path of a hand through a few positions.

    Attributes:
        places: ``[K, 3]`` positions of the hand.
        seconds: The time from one position to the next.
        flow: From 0, where the hand stops at each position, to 1, where it sweeps through.
        repeats: How many times the hand goes through all of the positions.
    """

    places: np.ndarray
    seconds: float
    flow: float
    repeats: int = 1


def reachable_place(rng: np.random.Generator) -> np.ndarray:
    """Draw a ``[3]`` position that a hand can reach, most often in front of the body."""
    if rng.random() < 0.15:
        return _LANDMARKS[rng.integers(len(_LANDMARKS))].copy()
    outwards, upwards = rng.triangular(-1.2, 0.2, 2.1), rng.triangular(-1.1, 0.1, 1.6)
    return rng.triangular(0.35, 0.95, 1.05) * _direction(outwards, upwards)


def invent_gesture(rng: np.random.Generator) -> Gesture:
    """Invent a reach, a drawn shape, a circle, a wave or a strike."""
    kinds = _reach, _reach, _shape, _shape, _circle, _wave, _wave, _strike, _strike
    return kinds[rng.integers(len(kinds))](rng)


def _direction(outwards: float, upwards: float) -> np.ndarray:
    level = math.cos(upwards)
    return np.array([level * math.sin(outwards), math.sin(upwards), level * math.cos(outwards)])


def _axes(rng: np.random.Generator) -> np.ndarray:
    """Draw ``[3, 3]`` nearly perpendicular axes. The first two are usually outwards and up."""
    order = [0, 1, 2] if rng.random() < 0.6 else rng.permutation(3)
    return np.eye(3)[order] + rng.normal(0, 0.12, (3, 3))


def _in_front(rng: np.random.Generator) -> np.ndarray:
    return np.array([rng.uniform(-0.25, 0.35), rng.uniform(-0.3, 0.55), rng.uniform(0.5, 0.85)])


def _reach(rng: np.random.Generator) -> Gesture:
    places = np.array([reachable_place(rng) for _ in range(rng.integers(1, 5))])
    return Gesture(places, rng.uniform(0.3, 0.6), rng.random())


def _shape(rng: np.random.Generator) -> Gesture:
    """Invent strokes between corners around a centre, like a letter drawn in the air."""
    corners = rng.permutation(8)[: rng.integers(2, 6)] * math.pi / 4
    if len(corners) > 2 and rng.random() < 0.25:
        corners = np.append(corners, corners[0])
    flat = np.stack([np.cos(corners), np.sin(corners)], 1) * rng.uniform(0.25, 0.6, 2)
    return Gesture(_in_front(rng) + flat @ _axes(rng)[:2], rng.uniform(0.25, 0.5), rng.random() / 2)


def _circle(rng: np.random.Generator) -> Gesture:
    repeats = 1 if rng.random() < 0.7 else int(rng.integers(2, 4))
    turns = rng.random() + rng.choice((-1, 1)) * np.arange(6 + (repeats == 1)) / 6
    flat = np.stack([np.cos(2 * math.pi * turns), np.sin(2 * math.pi * turns)], 1)
    places = _in_front(rng) + flat * rng.uniform(0.2, 0.55, 2) @ _axes(rng)[:2]
    return Gesture(places, rng.uniform(0.12, 0.25), 1.0, repeats)


def _wave(rng: np.random.Generator) -> Gesture:
    """Invent a back-and-forth motion, as in waving, knocking or clapping."""
    middle = reachable_place(rng) if rng.random() < 0.6 else _in_front(rng)
    swing = _axes(rng)[0] * rng.uniform(0.12, 0.6) * rng.choice((-1, 1))
    places = np.array([middle + swing, middle - swing])
    return Gesture(places, rng.uniform(0.2, 0.5), 0.0, int(rng.integers(1, 5)))


def _strike(rng: np.random.Generator) -> Gesture:
    """Invent a punch or a throw: a wind-up, a fast stroke and perhaps a follow-through."""
    wind_up = rng.uniform(0.3, 1) * _direction(rng.uniform(0, 2.6), rng.uniform(-1, 1.4))
    hit = _direction(rng.normal(0, 0.6), rng.uniform(-0.6, 1))
    places = [wind_up, hit]
    if (ending := rng.random()) < 0.5:
        places.append(hit + (hit - wind_up) * rng.uniform(0.2, 0.7) - [0, 0.3, 0.4])
    elif ending < 0.75:
        places.append(wind_up if rng.random() < 0.5 else hit * 0.4)
    repeats = 1 if rng.random() < 0.8 else 2
    return Gesture(np.array(places), rng.uniform(0.2, 0.35), rng.uniform(0.3, 1), repeats)
