"""A synthetic room with stick figures, as a depth camera sees it. Lengths are metres, y is down."""

from functools import cache

import numpy as np

from fourdet.io import Intrinsics

CAMERA, SHAPE, FPS, FLOOR = Intrinsics(140, 140, 80, 60), (120, 160), 10, 1.0
RAYS = CAMERA.unproject(*np.indices(SHAPE).reshape(2, -1)[::-1], np.ones(np.prod(SHAPE)))
ROOM, FLYING = -1, -2
CUPBOARD = (-1.2, -0.4, 3.4), (0.2, FLOOR, 3.8)


def _crossings(low, high):
    with np.errstate(divide='ignore', invalid='ignore'):
        first, second = np.divide(low, RAYS), np.divide(high, RAYS)
    return np.minimum(first, second).max(axis=1), np.maximum(first, second).min(axis=1)


def box(low, high):
    enters, leaves = _crossings(low, high)
    return np.where(enters < leaves, enters, np.inf)


@cache
def room(*furniture):
    walls = _crossings((-2.4, -1.6, -1), (2.2, FLOOR, 4.2))[1]
    return np.min([walls, *(box(*corners) for corners in (CUPBOARD, *furniture))], axis=0)


@cache
def figure(x=0.0, z=2.7, arm=0.0):
    """The depth image of a 1.7 m figure made of balls, with its right arm raised by an angle."""
    hand = 0.2 + 0.6 * np.sin(arm + 0.1), -0.35 + 0.6 * np.cos(arm + 0.1)
    limbs = [
        ((0, -0.58), (0, -0.5), 0.11),
        ((0, -0.28), (0, 0.12), 0.19),
        ((-0.1, 0.2), (-0.13, FLOOR - 0.03), 0.075),
        ((0.1, 0.2), (0.13, FLOOR - 0.03), 0.075),
        ((-0.2, -0.35), (-0.26, 0.25), 0.055),
        ((0.2, -0.35), hand, 0.055),
    ]
    depth, lengths = np.full(len(RAYS), np.inf), (RAYS**2).sum(axis=1)
    near = np.flatnonzero(np.abs(RAYS[:, 0] * z - x) < 1)
    for start, end, radius in limbs:
        centres = np.linspace((*start, 0), (*end, 0), 14) + np.array([x, 0, z])
        along = RAYS[near] @ centres.T
        inside = along**2 - lengths[near, None] * ((centres**2).sum(axis=1) - radius**2)
        hits = np.where(inside > 0, along - np.sqrt(np.abs(inside)), np.inf).min(axis=1)
        depth[near] = np.minimum(depth[near], hits / lengths[near])
    return depth


def waving(count=12, x=0.0, z=2.7):
    return [figure(x, z, 0.5 * (3 - abs(frame % 6 - 3)) + 0.5) for frame in range(count)]


def walking(start, end, count, z=2.7):
    return [figure(x, z) for x in np.linspace(start, end, count)]


def film(*people, behind=None, count=None, seed=0):
    """Noisy depth images with 1% flying pixels, and each pixel's person, ROOM or FLYING."""
    rng, images, truths = np.random.default_rng(seed), [], []
    for frame in range(count or len(people[0])):
        layers = np.stack([room() if behind is None else behind, *(x[frame] for x in people)])
        depth, truth = layers.min(axis=0), layers.argmin(axis=0) - 1
        flying = np.isfinite(depth) & (rng.random(len(depth)) < 0.01)
        depth[flying], truth[flying] = rng.uniform(0.5, 4, flying.sum()), FLYING
        depth = np.where(np.isfinite(depth), depth + rng.normal(0, 0.005, len(depth)), 0)
        images.append(depth.reshape(SHAPE).astype(np.float32))
        truths.append(truth)
    return images, truths


def clouds(images):
    return [RAYS * image.reshape(-1, 1) for image in images]


@cache
def two_people():
    """``[14, N, 3]``. The one on the right comes in at 0.4 seconds."""
    absent = [np.full(len(RAYS), np.inf)] * 4
    return np.stack(clouds(film(waving(14, x=-1.0), absent + waving(10, x=0.3))[0]))


def side_by_side():
    """``[6, N, 4]`` with one channel. Two figures are there from the first frame."""
    xyz = np.stack(clouds(film(waving(6, x=-1.1), walking(0.2, 0.8, 6))[0]))
    return np.concatenate([xyz, xyz[..., 1:2]], axis=2)


def agreement(subject, truths, person=0):
    """The precision and the recall of a subject's points, over all frames."""
    found = np.concatenate(
        [truths[frame][rows] for frame, rows in enumerate(subject.rows, subject.first_frame)]
    )
    hits = (found == person).sum()
    return hits / len(found), hits / sum((truth == person).sum() for truth in truths)
