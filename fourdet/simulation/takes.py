"""Combines a performance, a body and a camera into one recording."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fourdet.io import Video

from .actions import Action
from .bodies import AVERAGE_HEIGHT, Body
from .camera import Camera
from .performances import Performance, perform


class Footage(NamedTuple):
    """A recorded take.

    Attributes:
        video: What the camera saw, in metres.
        joints: ``[T, joints, 3]`` the true joints, in the video's coordinates.
        standard_joints: The same joints in the performer's own coordinates, scaled to the average
            height. They do not depend on the camera or on the person's height.
    """

    video: Video
    joints: np.ndarray
    standard_joints: np.ndarray


@dataclass(frozen=True)
class Take:
    """A performance, the body that does it and the camera that films it.

    Attributes:
        fps: The camera's frame rate.
        seed: The seed for the camera's noise.
    """

    performance: Performance
    body: Body
    camera: Camera
    fps: float = 15.0
    seed: int = 0

    @classmethod
    def draw(cls, action: Action, rng: np.random.Generator, pixel: float = 0.03) -> 'Take':
        """Draw a random performer and camera. ``pixel`` is a pixel's typical size in metres."""
        performance, body = perform(action, rng), Body.draw(rng)
        camera = Camera.draw(rng, body.height, action.upper_body, pixel)
        return cls(performance, body, camera, rng.triangular(4, 15, 30), int(rng.integers(2**63)))

    def __len__(self) -> int:
        return max(2, round(self.performance.duration * self.fps))

    def record(self, frames: np.ndarray | None = None) -> Footage:
        """Record all frames, or only those with these ``[T]`` numbers."""
        seconds = (np.arange(len(self)) if frames is None else frames) / self.fps
        joints = self.body.joints(self.performance.poses(seconds))
        rng = np.random.default_rng(self.seed)
        points, ends = self.camera.record(*self.body.capsules(joints), rng)
        standard = joints * (AVERAGE_HEIGHT / self.body.height)
        return Footage(Video(points, ends, seconds), self.camera.to_own_axes(joints), standard)
