"""Synthetic demo data: a simulated stick figure whose actions differ only in how it moves.

Every action is a cycle, entered at a random phase. The two of a pair pass through the same
poses, in opposite directions or with the same limb at another pace, so no single frame tells
them apart. Lengths are in metres; x points right, y up and z towards the viewer.
"""

import dataclasses
from typing import Any

import numpy as np
import scipy

from fourdet.io import Video
from fourdet.registry import DATASETS
from fourdet.simulation import Body, Camera, Performance, Take, poses
from fourdet.simulation.bodies import AVERAGE_HEIGHT
from fourdet.transforms.points import draw_evenly

from .base import VideoDataset
from .info import VideoInfo
from .simulated_actions import code_checksums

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
_POINTS = 400  # Of each frame.
_FPS = 15.0
_MOST_DEGREES, _STRETCH = (20, 50, 20), 0.3  # VariedFigures' largest rotation and scaling.


def _stick_figure() -> Body:
    """A body whose parts are equally thick, so that the arms have a large share of the points."""
    body = Body.draw(np.random.default_rng(0))
    radii = np.where(body.radii > 0, 0.045, 0)
    return dataclasses.replace(body, height=AVERAGE_HEIGHT, radii=radii, folds=0 * body.folds)


def _cycle(moving: str, phases: np.ndarray, reach: float) -> np.ndarray:
    """``[T, poses.SIZE]`` at these ``[T]`` phases in radians, with hands this far out."""
    keys = poses.standing(len(phases))
    spread = (1 - np.cos(phases)) / 2 * (moving == 'all limbs')
    for side, (name, sign) in enumerate((('left arm', 1), ('right arm', -1))):
        # An arm's angle is 0 when it hangs down, and grows outwards.
        arm = sign * phases if moving == name else 0.2 + 2.3 * spread
        keys[:, poses.HANDS[side]] = (
            reach * np.c_[np.sin(arm), -np.cos(arm), np.full_like(arm, 0.2)]
        )
        keys[:, poses.FEET[side].start] = 0.35 * spread
    keys[:, poses.HIPS.start + 1] = -0.07 * spread**2  # So that the feet stay on the floor.
    return keys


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
        return code_checksums(__file__)

    def read_video(self, info: VideoInfo) -> Video:
        assert info.label is not None and isinstance(info.group, int)
        actor, rng = np.random.default_rng(info.group), info.rng()
        build, reach = actor.uniform(0.85, 1.15, 3), actor.uniform(0.93, 0.98)
        moving, pace = _ACTIONS[self.classes[info.label]]
        seconds = np.arange(rng.integers(24, 33)) / _FPS
        phases = 2 * np.pi * (rng.uniform() + pace * rng.uniform(0.85, 1.15) * seconds)
        keys, flow = _cycle(moving, phases, reach), np.ones_like(seconds)
        performance = Performance(keys, seconds, flow, arc=0.0, duration=len(seconds) / _FPS)
        camera = Camera(distance=5.0, pixel=0.025)
        video = Take(performance, _stick_figure(), camera, _FPS).record().video
        frames = map(video.__getitem__, range(len(video)))
        points = np.stack([x[np.sort(draw_evenly(len(x), _POINTS, rng))] for x in frames])
        # From the camera's axes to the room's.
        points = points * [1, -1, -1] + [0, camera.aim, camera.distance]
        points = build * (points + rng.normal(0, 0.02, points.shape))
        points += rng.uniform(-1, 1, 3) * [0.5, 0.1, 0.3]
        return Video.from_frames(self._vary(points, rng), timestamps=seconds)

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

    def _vary(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        angles = rng.uniform(-1, 1, 3) * _MOST_DEGREES
        turn = scipy.spatial.transform.Rotation.from_euler('xyz', angles, degrees=True)
        return points * rng.uniform(1 - _STRETCH, 1 + _STRETCH, 3) @ turn.as_matrix().T
