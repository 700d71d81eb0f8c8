"""Synthetic data for demos and tests: moving stick figures, and a yard with poles and crates.

Both are built so that a model cannot succeed from a single frame. A figure's action is a cycle
that starts at a random phase, and the actions come in pairs that pass through the same poses, in
opposite directions or at different speeds. In the yard, a standing crate looks just like a sliding
crate that was stopped at a random moment.

Lengths are in metres. x points right, y up and z towards the viewer.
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
from .simulated import code_checksums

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
_POINTS = 400  # In each frame of a figure.
_FPS = 15.0
_MOST_DEGREES, _STRETCH = (20, 50, 20), 0.3  # VariedFigures' largest rotation and scaling.
_SCENES = {'train': range(96), 'test': range(96, 120), 'all': range(120)}
_FRAMES, _SCENE_FPS = 24, 5.0
_HALF_WIDTH = 5.0
_BAYS = np.array([(x, 0, z) for x in (-2.5, 2.5) for z in (-2.5, 2.5)])
_SCENE_POINTS = {'ground': 240, 'pole': 24, 'crate': 80}


def _stick_figure() -> Body:
    """A body whose parts are equally thick, so that the arms have a large share of the points."""
    body = Body.draw(np.random.default_rng(0))
    radii = np.where(body.radii > 0, 0.045, 0)
    return dataclasses.replace(body, height=AVERAGE_HEIGHT, radii=radii, folds=0 * body.folds)


def _cycle(moving: str, phases: np.ndarray, reach: float) -> np.ndarray:
    """Return ``[T, poses.SIZE]`` poses at ``[T]`` phases, with hands ``reach`` arm lengths out."""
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

    Each video's group is its actor. It takes the arguments of :class:`VideoDataset`.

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
        # Convert from the camera's coordinates to the room's.
        points = points * [1, -1, -1] + [0, camera.aim, camera.distance]
        points = build * (points + rng.normal(0, 0.02, points.shape))
        points += rng.uniform(-1, 1, 3) * [0.5, 0.1, 0.3]
        return Video.from_frames(self._vary(points, rng), timestamps=seconds)

    def _vary(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return points


@DATASETS.register_module()
class VariedFigures(SyntheticFigures):
    """:class:`SyntheticFigures`, with a random heading, lean and proportions in each video.

    This makes the actions harder to tell apart, so that pre-training has something to learn.

    Example:
        >>> pipeline = [SpreadFrames(num_frames=24), SamplePoints(256), PackClip()]
        >>> dataset = VariedFigures(pipeline, split='train', lazy_init=True)
    """

    def _vary(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        angles = rng.uniform(-1, 1, 3) * _MOST_DEGREES
        turn = scipy.spatial.transform.Rotation.from_euler('xyz', angles, degrees=True)
        return points * rng.uniform(1 - _STRETCH, 1 + _STRETCH, 3) @ turn.as_matrix().T


def _box(size: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample ``[frames, count, 3]`` points on the sides and top of a box at the origin."""
    points = rng.uniform(-0.5, 0.5, (_FRAMES * count, 3))
    axes, rows = rng.integers(3, size=len(points)), np.arange(len(points))
    points[rows, axes] = np.where(axes == 1, 0.5, np.sign(points[rows, axes]) / 2)
    return (points + [0, 0.5, 0]).reshape(_FRAMES, count, 3) * size


@DATASETS.register_module()
class SyntheticScenes(VideoDataset):
    """Synthetic scenes with point labels: 96 to train and 24 to test, generated on first use.

    Each object has a random colour. It takes the arguments of :class:`VideoDataset`.

    Example:
        >>> pipeline = [PastFrames(num_frames=3), SamplePoints(512), PackClip()]
        >>> len(SyntheticScenes(pipeline, split='test', lazy_init=True).videos)
        24
    """

    folder = 'synthetic_scenes'
    classes = ('ground', 'pole', 'standing crate', 'sliding crate')
    synthetic = True
    channels = ('red', 'green', 'blue')

    def list_videos(self) -> list[VideoInfo]:
        return [VideoInfo(f'synthetic_scene{n}', group=n // 12) for n in _SCENES[self.split]]

    def reader_settings(self) -> Any:
        return [_FRAMES, _SCENE_FPS, _HALF_WIDTH, _BAYS.tolist(), _SCENE_POINTS]

    def read_video(self, info: VideoInfo) -> Video:
        rng, seconds = info.rng(), np.arange(_FRAMES) / _SCENE_FPS
        extent = [_HALF_WIDTH, 0, _HALF_WIDTH]
        ground = rng.uniform(-1, 1, (_FRAMES, _SCENE_POINTS['ground'], 3)) * extent
        things = [(0, ground)]
        for axis in (0, 2):
            foot = np.eye(3)[axis] * rng.uniform(-_HALF_WIDTH, _HALF_WIDTH)
            things.append((1, foot + _box(np.array([0.1, 3, 0.1]), _SCENE_POINTS['pole'], rng)))
        for bay in _BAYS:
            slides = int(rng.integers(2))
            turns = rng.uniform() + slides * rng.choice([-1, 1]) * rng.uniform(0.4, 0.6) * seconds
            angles = 2 * np.pi * turns
            track = bay + 1.2 * np.stack([np.cos(angles), 0 * angles, np.sin(angles)], axis=1)
            crate = _box(rng.uniform(0.8, 1.3, 3), _SCENE_POINTS['crate'], rng)
            things.append((2 + slides, track[:, None] + crate))
        painted = [np.dstack([xyz, np.ones_like(xyz) * rng.random(3)]) for _, xyz in things]
        frames = np.concatenate(painted, axis=1)
        labels = np.concatenate([np.full(xyz.shape[1], label) for label, xyz in things])
        frames += rng.normal(0, 0.01, frames.shape)
        return Video.from_frames(frames, timestamps=seconds, point_labels=[labels] * _FRAMES)
