"""A clip as a strip of frames, a GIF or a player, by the file's suffix."""

import base64
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import numpy as np

from fourdet.errors import FourdetError

from .canvas import CHART_SUFFIXES, as_labels, require_suffix, writing
from .drawing import Drawing, prepare_drawing
from .panel import Frames, Panel, legend_entries
from .sheets import write_gif, write_strip

CLIP_SUFFIXES = (*CHART_SUFFIXES, '.gif', '.html')
_PLAYER_UNIT = 8192  # In int16 that reaches 4 radii from the centre.


def plot_clip(
    frames: Frames | np.ndarray,
    path: str | Path,
    *,
    labels: Frames | np.ndarray | None = None,
    classes: Sequence[str] | None = None,
    title: str = '',
    vertical: str | None = None,
    fps: float = 10.0,
) -> None:
    """Draw a point cloud video in any unit. Frames may differ in size, be empty or hold NaN.

    Args:
        frames: T ``[n, 3]`` arrays. Further columns are not drawn.
        path: ``.png``, ``.svg`` or ``.pdf`` for some frames side by side, ``.gif`` for all, or
            ``.html`` for a player.
        labels: T ``[n]`` indices into ``classes``, or -1 for none.
        vertical: Such as ``'y-down'`` or ``'z-up'``. By default it is guessed from the points.
        fps: The pace of a GIF or a player.
    """
    frames = [np.asarray(frame) for frame in frames]
    shapes = [list(f.shape) for f in frames if f.ndim != 2 or f.shape[1] < 3]
    if shapes or not frames:
        raise FourdetError(f'frames must be [n, 3] arrays, got {shapes[0] if shapes else "none"}.')
    panel = Panel('', frames)
    if labels is not None:
        labels = [as_labels(some, "A frame's labels") for some in labels]
        if list(map(len, labels)) != list(map(len, frames)):
            raise FourdetError('labels must have an entry for each point of each frame.')
        panel = Panel.of_labels('', frames, labels, classes)
    plot_panels([panel], path, title=title, vertical=vertical, fps=fps)


def plot_panels(
    panels: Sequence[Panel],
    path: str | Path,
    *,
    title: str,
    vertical: str | None,
    fps: float,
    steps: Sequence[str] | None = None,
) -> None:
    """:func:`plot_clip` for several views of one clip, whose frames ``steps`` names."""
    suffix = require_suffix(path, CLIP_SUFFIXES)
    if not 0 < fps < np.inf:
        raise FourdetError(f'fps must be above 0, got {fps}.')
    drawing = prepare_drawing(panels, title, vertical, steps)
    with writing(path) as file:
        if suffix == '.html':
            _write_player(drawing, file, float(fps))
        elif suffix == '.gif':
            write_gif(drawing, file, fps)
        else:
            write_strip(drawing, file)


def _write_player(drawing: Drawing, path: Path, fps: float) -> None:
    """Write the page. Its script shows all names as text."""
    panels = [
        {
            'title': panel.title,
            'dot': dot,
            'styles': [style._asdict() for style in panel.styles],
            'frames': _pack_frames(panel.frames, panel.codes),
            'balls': [balls.round(4).tolist() for balls in panel.balls],
        }
        for panel, dot in zip(drawing.panels, drawing.dots, strict=True)
    ]
    clip = {
        'title': drawing.title,
        'steps': list(drawing.steps),
        'key': legend_entries(drawing.panels),
        'axes': drawing.axes.T.tolist(),
        'view': {'yaw': drawing.yaw, 'pitch': drawing.pitch, 'zoom': 1},
        'fps': fps,
        'unit': _PLAYER_UNIT,
        'panels': panels,
    }
    page = resources.files('fourdet.visualization').joinpath('player.html').read_text('utf-8')
    # Without a "<", no name can end the script element that holds it.
    path.write_text(page.replace('"CLIP"', json.dumps(clip).replace('<', '\\u003c')), 'utf-8')


def _pack_frames(frames: Frames, codes: Frames) -> list[str]:
    """Each frame as base64 of ``[n, 4]`` int16: x, y, z and the style."""
    packed = []
    for frame, styles in zip(frames, codes, strict=True):
        rows = np.c_[np.rint(frame * _PLAYER_UNIT), styles]
        rows = rows[(np.abs(rows) < 2**15).all(axis=1)]
        packed.append(base64.b64encode(rows.astype('<i2').tobytes()).decode())
    return packed
