"""Simulates a depth camera, including the noise and artefacts of a real one."""

import math
from dataclasses import dataclass

import numpy as np

from fourdet.jit import kernel

_NEAREST = 0.4  # Metres. A depth camera sees nothing closer.
_EDGE = 0.08  # A step in depth of this many metres is an edge, where depth is unreliable.


@dataclass(frozen=True)
class Camera:
    """A pinhole depth camera that looks at a person who stands at the origin and faces +z.

    Its points have x to the right, y down and z away from it. Lengths are in metres.

    Attributes:
        yaw, pitch, roll: Its angles in radians: around the person, downwards, and about its own
            line of sight.
        distance, aim: Its distance from the point that it looks at, and the height of that point.
        pixel: The size of a pixel at that distance.
        lowest, highest: Points below or above these heights are dropped.
        noise: The standard deviation of each pixel's depth.
        ripple: The amplitude of smooth waves in depth, which imitate clothes.
        depth_step: Depths are rounded to multiples of this.
        depth_gain: A factor on differences in depth, which imitates a wrong calibration.
        halo: Extra thickness that is added to every body part.
        lost_edges, flying_edges: The share of edge pixels that are missing, and the share that
            float behind the surface.
        holes: The chance that a body part is dark or shiny, and returns only some of its pixels.
    """

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    distance: float = 3.0
    aim: float = 1.0
    pixel: float = 0.03
    lowest: float = -math.inf
    highest: float = math.inf
    noise: float = 0.0
    ripple: float = 0.0
    depth_step: float = 0.001
    depth_gain: float = 1.0
    halo: float = 0.0
    lost_edges: float = 0.0
    flying_edges: float = 0.0
    holes: float = 0.0

    @classmethod
    def draw(
        cls, rng: np.random.Generator, height: float, upper_body: bool, pixel: float = 0.03
    ) -> 'Camera':
        """Draw a camera for a person of this height. Most face them and look slightly down.

        Args:
            upper_body: Whether the legs may be outside the picture.
            pixel: The typical size of a pixel in metres.
        """
        yaw, pitch, view = rng.normal(0, 0.17), rng.normal(0.08, 0.11), rng.random()
        if view < 0.1:
            yaw = rng.uniform(-1, 1)
        elif view < 0.15:  # From the side, or even from behind.
            yaw = rng.choice((-1, 1)) * rng.triangular(1, 1.5, math.pi)
        elif view < 0.21:  # From a wall or the ceiling.
            pitch = rng.triangular(0.3, 0.5, 1.5)
        lowest, distance = rng.uniform(-0.05, 0.15), rng.uniform(2, 4)
        if (framing := rng.random()) < 0.12:
            lowest = rng.uniform(0.15, 0.5)
        elif framing < 0.24 and upper_body:
            lowest, distance = height * rng.uniform(0.3, 0.55), rng.uniform(1.3, 2.5)
            pixel *= 0.75
        return cls(
            yaw,
            pitch,
            roll=rng.normal(0, 0.03),
            distance=distance,
            aim=height * rng.uniform(0.45, 0.7),
            pixel=pixel * rng.uniform(0.85, 1.25) * height / 1.72,
            lowest=lowest,
            highest=height * rng.uniform(1.1, 2),
            noise=rng.uniform(0, 0.012),
            ripple=rng.uniform(0, 0.02),
            depth_step=rng.uniform(0.001, 0.03),
            depth_gain=math.exp(rng.normal(-0.03, 0.17)),
            halo=rng.uniform(-0.005, 0.02),
            lost_edges=rng.random() ** 3 / 2,
            flying_edges=rng.random() ** 4 / 3,
            holes=rng.random() ** 3 / 5,
        )

    def to_own_axes(self, places: np.ndarray) -> np.ndarray:
        """Convert ``[..., 3]`` positions in the room to what this camera would measure."""
        return self._miscalibrate((places - [0, self.aim, 0]) @ self._axes().T + self._offset())

    def record(
        self, ends: np.ndarray, radii: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Film capsules that have ``[T, C, 2, 3]`` ends and ``[C, 2]`` radii.

        Returns:
            The ``[P, 3]`` float32 points of all frames, and the ``[T]`` row where each frame ends.
        """
        axes = self._axes()
        centred = ends.reshape(-1, 3) - [0, self.aim, 0]
        seen = (centred @ axes.T + self._offset()).reshape(ends.shape)
        returned = np.where(rng.random(len(radii)) < self.holes, rng.random(len(radii)), 1.0)
        # A point's height in the room is its dot product with `up`, plus `base`.
        up = axes[:, 1].copy()
        base = self.aim - up[2] * self.distance
        points, frame_ends = _record(
            seen,
            np.maximum(radii + self.halo, 0.01),
            returned,
            self.distance / self.pixel,
            (up, self.lowest - base, self.highest - base),
            (self.noise, self.ripple, self.depth_step, self.lost_edges, self.flying_edges),
            rng,
        )
        return self._miscalibrate(points), frame_ends

    def _axes(self) -> np.ndarray:
        """Return ``[3, 3]`` rows: the camera's right, down and forward directions in the room."""
        (sy, cy), (sp, cp), (sr, cr) = (
            (math.sin(angle), math.cos(angle)) for angle in (self.yaw, self.pitch, self.roll)
        )
        level = np.array([[cy, 0, -sy], [sy * sp, -cp, cy * sp], [-sy * cp, -sp, -cy * cp]])
        return np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]]) @ level

    def _offset(self) -> np.ndarray:
        return np.array([0, 0, self.distance])

    def _miscalibrate(self, points: np.ndarray) -> np.ndarray:
        points[..., 2] = self.distance + self.depth_gain * (points[..., 2] - self.distance)
        return points


@kernel
def _draw_capsule(
    depth: np.ndarray, owner: np.ndarray, number: int, ends: np.ndarray, focal: float
) -> None:
    """Draw a capsule into a depth image. ``ends`` is ``[2, 4]``: column, row, depth and radius."""
    u0, v0, z0, r0 = ends[0]
    u1, v1, z1, r1 = ends[1]
    du, dv = u1 - u0, v1 - v0
    inverse = 1 / max(du * du + dv * dv, 1e-6)
    un, vn, zn, rn = ends[int(z1 < z0)]
    for row in range(math.ceil(min(v0 - r0, v1 - r1)), int(max(v0 + r0, v1 + r1)) + 1):
        for column in range(math.ceil(min(u0 - r0, u1 - r1)), int(max(u0 + r0, u1 + r1)) + 1):
            along = min(max(((column - u0) * du + (row - v0) * dv) * inverse, 0.0), 1.0)
            radius, z = r0 + along * (r1 - r0), z0 + along * (z1 - z0)
            inside = radius**2 - (column - u0 - along * du) ** 2 - (row - v0 - along * dv) ** 2
            if inside <= 0:
                continue
            z -= math.sqrt(inside) * z / focal
            # A limb that points at the camera hides behind its own near end.
            in_near_end = rn * rn - (column - un) ** 2 - (row - vn) ** 2
            if in_near_end > 0:
                z = min(z, zn - math.sqrt(in_near_end) * zn / focal)
            if z < depth[row, column]:
                depth[row, column], owner[row, column] = z, number


@kernel
def _depth_image(
    ends: np.ndarray, radii: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Render one frame. Return its depths, each pixel's capsule, and its first column and row."""
    flat = np.empty((len(ends), 2, 4))
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for number in range(len(ends)):
        for end in range(2):
            x, y, z = ends[number, end]
            z = max(z, _NEAREST)
            u, v, radius = focal * x / z, focal * y / z, focal * radii[number, end] / z
            flat[number, end] = u, v, z, radius
            left, right = min(left, u - radius), max(right, u + radius)
            top, bottom = min(top, v - radius), max(bottom, v + radius)
    first_column, first_row = math.floor(left) - 1, math.floor(top) - 1
    flat[:, :, 0] -= first_column
    flat[:, :, 1] -= first_row
    depth = np.full((int(bottom - first_row) + 3, int(right - first_column) + 3), np.inf)
    owner = np.empty(depth.shape, np.int8)
    for number in range(len(ends)):
        _draw_capsule(depth, owner, number, flat[number], focal)
    return depth, owner, first_column, first_row


@kernel
def _record(
    ends: np.ndarray,
    radii: np.ndarray,
    returned: np.ndarray,
    focal: float,
    view: tuple[np.ndarray, float, float],
    faults: tuple[float, float, float, float, float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    up, lowest, highest = view
    noise, ripple, depth_step, lost_edges, flying_edges = faults
    images = [_depth_image(frame, radii, focal) for frame in ends]
    points = np.empty((sum([image[0].size for image in images]), 3), np.float32)
    frame_ends, count = np.empty(len(ends), np.int64), 0
    waves = rng.normal(0, 30 / focal, 3)
    for frame, (depth, owner, first_column, first_row) in enumerate(images):
        across = np.sin(waves[0] * (np.arange(depth.shape[1]) + first_column))
        for row in range(1, len(depth) - 1):
            down = ripple * math.sin(waves[1] * (row + first_row) + focal * waves[2])
            for column in range(1, depth.shape[1] - 1):
                z = depth[row, column]
                if z == np.inf:
                    continue
                share = returned[owner[row, column]]
                if share < 1 and rng.random() > share:
                    continue
                beside = max(depth[row, column - 1], depth[row, column + 1])
                gap = max(beside, depth[row - 1, column], depth[row + 1, column]) - z
                if gap > _EDGE:
                    chance = rng.random()
                    if chance < lost_edges:
                        continue
                    if chance > 1 - flying_edges:
                        z += rng.random() * min(gap, 0.3)
                z += down * (1 + across[column]) + noise * rng.standard_normal()
                z = math.floor(z / depth_step + 0.5) * depth_step
                x, y = (column + first_column) * z / focal, (row + first_row) * z / focal
                if lowest < up[0] * x + up[1] * y + up[2] * z < highest:
                    points[count] = x, y, z
                    count += 1
        frame_ends[frame] = count
    return points[:count], frame_ends
