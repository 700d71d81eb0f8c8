"""Synthetic demo data: a jointed figure whose actions differ only in how it moves.

Every action is a cycle, entered at a random phase. The two of a pair pass through the same
poses, in opposite directions or with the same limb at another pace, so no single frame tells
them apart. Lengths are in metres; x points right, y up and z towards the viewer.
"""

from typing import Any

import numpy as np
import scipy

from fourdet.io import Video
from fourdet.registry import DATASETS

from .base import VideoDataset
from .info import VideoInfo

# name: (what moves, cycles a second)
_ACTIONS = {
    'right arm clockwise': ('right arm', -0.6),
    'right arm anticlockwise': ('right arm', 0.6),
    'left arm clockwise': ('left arm', -0.6),
    'left arm anticlockwise': ('left arm', 0.6),
    'slow jumping jacks': ('all limbs', 0.5),
    'fast jumping jacks': ('all limbs', 1.4),
}
_ACTORS = {'train': range(1, 9), 'test': range(9, 13), 'all': range(1, 13)}
_TAKES = 3
_POINTS_PER_BONE = 40
_FPS = 15.0
_MOST_DEGREES, _STRETCH = (20, 50, 20), 0.3  # VariedFigures' largest rotation and scaling.


def _limb(root: np.ndarray, angle: float, bend: float, length: float) -> list[np.ndarray]:
    """Two ``[2, 3]`` bones from ``root``. The angle is 0 hanging down, anticlockwise from there."""
    joint = root + length * np.array([np.sin(angle), -np.cos(angle), 0.2])
    tip = joint + length * np.array([np.sin(angle + bend), -np.cos(angle + bend), 0.2])
    return [np.stack([root, joint]), np.stack([joint, tip])]


def _skeleton(moving: str, phase: float, bend: float) -> np.ndarray:
    """``[bones, 2, 3]`` end points at a phase of the cycle, in radians."""
    spread = (1 - np.cos(phase)) / 2 if moving == 'all limbs' else 0.0
    hip, neck = np.array([0, 0.9, 0]), np.array([0, 1.45, 0])
    bones = [np.stack([hip, neck]), np.stack([neck, neck + [0, 0.25, 0]])]
    for side, name in ((1, 'left arm'), (-1, 'right arm')):
        arm = phase if moving == name else side * (0.2 + 2.3 * spread)
        bones += _limb(neck + [0.2 * side, -0.05, 0], arm, side * bend, 0.3)
        bones += _limb(hip + [0.1 * side, 0, 0], side * (0.05 + 0.4 * spread), 0.0, 0.44)
    return np.stack(bones)


@DATASETS.register_module()
class SyntheticFigures(VideoDataset):
    """A synthetic figure in six actions: 144 training and 72 test videos, generated on first use.

    A group is an actor. It takes the arguments of :class:`VideoDataset`.

    Example:
        >>> pipeline = [SpreadFrames(num_frames=24), SamplePoints(256), PackClip()]
        >>> len(SyntheticFigures(pipeline, split='test', lazy_init=True).videos)
        72
    """

    folder = 'synthetic_figures'
    classes = tuple(_ACTIONS)
    synthetic = True

    def list_videos(self) -> list[VideoInfo]:
        return [
            VideoInfo(f'synthetic_a{label}_s{actor}_e{take}', label, actor)
            for actor in _ACTORS[self.split]
            for label in range(len(self.classes))
            for take in range(_TAKES)
        ]

    def reader_settings(self) -> Any:
        return [_ACTIONS, _POINTS_PER_BONE, _FPS]

    def read_video(self, info: VideoInfo) -> Video:
        assert info.label is not None and isinstance(info.group, int)
        actor = np.random.default_rng(info.group)
        build, bend = actor.uniform(0.85, 1.15, 3), actor.uniform(0, 0.4)
        rng = info.rng()
        moving, pace = _ACTIONS[self.classes[info.label]]
        seconds = np.arange(rng.integers(24, 33)) / _FPS
        phases = 2 * np.pi * (rng.uniform() + pace * rng.uniform(0.85, 1.15) * seconds)
        bones = np.stack([_skeleton(moving, phase, bend) for phase in phases])
        along = rng.uniform(size=(*bones.shape[:2], _POINTS_PER_BONE, 1))
        points = bones[:, :, :1] * (1 - along) + bones[:, :, 1:] * along
        points = build * (points + rng.normal(0, 0.025, points.shape)) + rng.uniform(-0.5, 0.5, 3)
        frames = self._vary(points, rng).reshape(len(seconds), -1, 3)
        return Video.from_frames(frames, timestamps=seconds)

    def _vary(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return points


@DATASETS.register_module()
class VariedFigures(SyntheticFigures):
    """:class:`SyntheticFigures`, with another heading, lean and proportions in each video.

    Their actions are harder to tell apart, which leaves pre-training something to learn.

    Example:
        >>> pipeline = [SpreadFrames(num_frames=24), SamplePoints(256), PackClip()]
        >>> dataset = VariedFigures(pipeline, split='train', lazy_init=True)
    """

    def reader_settings(self) -> Any:
        return [*super().reader_settings(), _MOST_DEGREES, _STRETCH]

    def _vary(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        angles = rng.uniform(-1, 1, 3) * _MOST_DEGREES
        turn = scipy.spatial.transform.Rotation.from_euler('xyz', angles, degrees=True)
        return points * rng.uniform(1 - _STRETCH, 1 + _STRETCH, 3) @ turn.as_matrix().T
