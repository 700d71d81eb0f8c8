"""Draws a clip as a strip of frames, an animated GIF or an interactive HTML player."""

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
# The player stores coordinates as int16 in steps of 1/8192, which covers 4 times the clip's radius.
_PLAYER_UNIT = 8192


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
    """Draw a point cloud video.

    The coordinates may be in any unit. Frames may have different sizes, be empty or contain NaN.

    Args:
        frames: T arrays of shape ``[n, 3]``. Any further columns are ignored.
        path: The file to write. ``.png``, ``.svg`` and ``.pdf`` show a few frames side by side,
            ``.gif`` is an animation, and ``.html`` is an interactive player.
        labels: T arrays of shape ``[n]`` with each point's class, or -1 for no label.
        classes: The class names. Without them, classes are shown by number.
        title: The title of the picture.
        vertical: Which axis is vertical and which way it points, such as ``'y-down'`` or
            ``'z-up'``. By default this is guessed from the points.
        fps: The frames per second of a GIF or player.
    """
    frames = [np.asarray(frame) for frame in frames]
    shapes = [list(f.shape) for f in frames if f.ndim != 2 or f.shape[1] < 3]
    if shapes or not frames:
        raise FourdetError(
            'frames must be one or more arrays of shape [n, 3], got '
            f'{shapes[0] if shapes else "none"}.'
        )
    panel = Panel('', frames)
    if labels is not None:
        labels = [as_labels(some, "A frame's labels") for some in labels]
        if list(map(len, labels)) != list(map(len, frames)):
            raise FourdetError('labels must have one entry for each point of each frame.')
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
    """Draw several panels of the same clip into one file.

    Args:
        panels: The panels, which must have the same number of frames.
        path: The file to write, as in ``plot_clip``.
        title: The title of the picture.
        vertical: The vertical axis, as in ``plot_clip``, or None to guess it.
        fps: The frames per second of a GIF or player.
        steps: A caption for each frame. By default the frames are numbered.
    """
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
    """Write ``player.html`` with the drawing embedded, so that the page needs no other file."""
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
    # Escape "<", so that a name cannot close the script element that holds the data.
    path.write_text(page.replace('"CLIP"', json.dumps(clip).replace('<', '\\u003c')), 'utf-8')


def _pack_frames(frames: Frames, codes: Frames) -> list[str]:
    """Encode each frame as base64 of ``[n, 4]`` int16 values: x, y, z and the style index."""
    packed = []
    for frame, styles in zip(frames, codes, strict=True):
        rows = np.c_[np.rint(frame * _PLAYER_UNIT), styles]
        rows = rows[(np.abs(rows) < 2**15).all(axis=1)]
        packed.append(base64.b64encode(rows.astype('<i2').tobytes()).decode())
    return packed
