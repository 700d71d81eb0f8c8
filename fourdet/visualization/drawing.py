"""Stands clips of any unit and any vertical axis upright, and chooses where to look from."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError

from .panel import Frames, Panel

# The data's directions that become right, up and towards the viewer. None mirrors.
_UPRIGHT = {
    'x-up': [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    'x-down': [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    'y-up': [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    'y-down': [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    'z-up': [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    'z-down': [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
}
_MAX_FRAME_POINTS, _MAX_PANEL_POINTS = 20_000, 1_000_000
_MIN_DENSE_POINTS = 100


@dataclass(frozen=True)
class Drawing:
    """Panels that are ready to draw: upright, coloured, and about 1 in radius.

    Attributes:
        steps: The name of each of the T frames.
        dots: For each panel, a point's diameter, as a share of the panel's size.
        axes: ``[3, 3]``: as columns, where the data's x, y and z point.
        yaw, pitch: The first view, in radians.
    """

    title: str
    panels: Sequence[Panel]
    steps: Sequence[str]
    dots: Sequence[float]
    axes: np.ndarray
    yaw: float
    pitch: float

    @property
    def view(self) -> np.ndarray:
        """The ``[3, 3]`` rotation to the picture's right, up and near."""
        return Rotation.from_euler('yx', [self.yaw, self.pitch]).as_matrix()


def guess_vertical(frames: Frames) -> str:
    """Which way is up in ``[n, 3 + F]`` frames, in the coordinates that the sensor gave them."""
    points = max((f[np.isfinite(f).all(axis=1), :3] for f in frames), key=len)
    if not len(points):
        return 'z-up'
    x, y, z = np.median(np.abs(points), axis=0)
    if points[:, 2].min() >= 0 and max(x / 2, y) < z:  # All in front of a camera.
        return 'y-down'
    if len(points) < _MIN_DENSE_POINTS:  # Too few to show a shape, as from a radar.
        return 'z-up'
    low, middle, high = np.percentile(points, [2, 50, 98], axis=0)
    width, height, depth = high - low
    if height < 0.5 * min(width, depth):  # A scene, most of whose points lie near its floor.
        return 'y-up' if middle[1] < (low[1] + high[1]) / 2 else 'y-down'
    stands = max(width / 1.5, 2.5 * depth) < height < 16 * depth
    # A lidar's street can have a body's proportions, but it lies on both sides of the origin.
    return 'y-up' if stands and low[1] > -0.4 * height else 'z-up'


def prepare_drawing(
    panels: Sequence[Panel], title: str, vertical: str | None, steps: Sequence[str] | None
) -> Drawing:
    """Prepare panels of equally many frames. ``vertical`` defaults to a guess from the first."""
    vertical = vertical or guess_vertical(panels[0].frames)
    if vertical not in _UPRIGHT:
        raise FourdetError(f'vertical must be one of {", ".join(_UPRIGHT)}, got {vertical!r}.')
    axes = np.array(_UPRIGHT[vertical], np.float64)
    panels = list(map(_subsample, panels))
    shared = [panel for panel in panels if not panel.own_scale]
    groups = [[panel] if panel.own_scale else shared for panel in panels]
    boxes = list(map(_bounds, groups))
    width, height, depth = np.abs(axes @ (boxes[0][1] - boxes[0][0]))
    flat = height < 0.6 * min(width, depth)
    return Drawing(
        title,
        [_normalize_panel(p, *box, axes, flat) for p, box in zip(panels, boxes, strict=True)],
        steps or [f'frame {number}' for number in range(len(panels[0].frames))],
        [float(np.clip(0.26 / max(map(len, g[0].frames)) ** 0.5, 0.008, 0.03)) for g in groups],
        axes,
        yaw=-0.35 if flat else -0.2,
        pitch=0.65 if flat else 0.15,
    )


def _subsample(panel: Panel) -> Panel:
    """The panel's finite points in float64, and no more of them than a picture can show."""
    most = min(_MAX_FRAME_POINTS, max(_MAX_PANEL_POINTS // len(panel.frames), _MIN_DENSE_POINTS))
    sizes, rng = np.array([style.size for style in panel.styles]), np.random.default_rng(0)
    frames, codes = [], []
    for number, frame in enumerate(panel.frames):
        rows = rng.permutation(np.flatnonzero(np.isfinite(frame[:, :3]).all(axis=1)))
        if len(panel.codes):
            rows = rows[np.argsort(-sizes[panel.codes[number][rows]], kind='stable')]
            codes.append(panel.codes[number][rows[:most]])
        frames.append(frame[rows[:most], :3].astype(np.float64))
    return dataclasses.replace(panel, frames=frames, codes=codes)


def inlier_bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box around ``[n, D]`` points, less any strays that would dwarf the rest."""
    low, high = np.percentile(points, [1, 99], axis=0)
    reach = 0.25 * (high - low).max()
    return np.maximum(points.min(axis=0), low - reach), np.minimum(points.max(axis=0), high + reach)


def _bounds(panels: Sequence[Panel]) -> tuple[np.ndarray, np.ndarray]:
    points = np.concatenate([frame for panel in panels for frame in panel.frames])
    if not len(points):
        raise FourdetError('The clip has no finite point to draw.')
    return inlier_bounds(points)


def _normalize_panel(
    panel: Panel, low: np.ndarray, high: np.ndarray, axes: np.ndarray, flat: bool
) -> Panel:
    center, radius = (low + high) / 2, float(np.linalg.norm(high - low)) / 2 or 1.0
    frames = [(frame - center) @ axes.T / radius for frame in panel.frames]
    balls = [np.c_[(ball[:, :3] - center) @ axes.T, ball[:, 3]] / radius for ball in panel.balls]
    if not len(panel.codes):
        shades = [frame[:, 1 if flat else 2] for frame in frames]
        panel = Panel.of_values(panel.title, frames, shades, 'viridis')
    return dataclasses.replace(panel, frames=frames, balls=balls)
