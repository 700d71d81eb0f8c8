"""Renders a drawing with Matplotlib, as a strip of a few frames or as an animated GIF."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle, Rectangle
from PIL import Image

from .canvas import add_legend, blank_figure, legend_height, title_size
from .drawing import Drawing, inlier_bounds
from .panel import legend_entries

# Lengths are in inches.
_HEADING, _CAPTION, _GAP, _MARGIN = 0.4, 0.25, 0.06, 0.45
_STRIP_WIDTH, _STRIP_FRAMES, _MIN_WIDTH = 10.0, 6, 4.5
_GIF_FRAMES = 200


def write_strip(drawing: Drawing, path: Path) -> None:
    """Write an image with one row for each panel, showing a few evenly spaced frames."""
    frames = _evenly_spaced(len(drawing.steps), _STRIP_FRAMES)
    cell = _Cell(drawing, min(max(3.2, 6 / len(drawing.panels)), _STRIP_WIDTH / len(frames)))
    step = cell.height + _CAPTION
    with _sheet(drawing, len(frames) * cell.width, len(drawing.panels) * step + _CAPTION) as axes:
        for row, panel in enumerate(drawing.panels):
            top = -_CAPTION - row * step
            axes.text(_GAP, top + 0.03, panel.title, weight='bold')
            for column, frame in enumerate(frames):
                cell.draw(axes, row, frame, column * cell.width, top)
        for column, frame in enumerate(frames):
            place = (column + 0.5) * cell.width, -len(drawing.panels) * step - 0.15
            axes.text(*place, drawing.steps[frame], ha='center', color='dimgrey')
        axes.figure.savefig(path)


def write_gif(drawing: Drawing, path: Path, fps: float) -> None:
    """Write a GIF of the panels side by side. A long clip skips frames but keeps its duration."""
    frames, count = _evenly_spaced(len(drawing.steps), _GIF_FRAMES), len(drawing.panels)
    cell, images = _Cell(drawing, min(4.5, _STRIP_WIDTH / count)), []
    with _sheet(drawing, count * cell.width, cell.height + 2 * _CAPTION) as axes:
        for column, panel in enumerate(drawing.panels):
            place = (column + 0.5) * cell.width, 0.03 - _CAPTION
            size = min(9, 0.9 * title_size(panel.title, cell.width))
            axes.text(*place, panel.title, ha='center', weight='bold', size=size)
        canvas = axes.figure.canvas
        canvas.draw()
        background = canvas.copy_from_bbox(axes.figure.bbox)
        place = count * cell.width / 2, -cell.height - _CAPTION - 0.15
        for frame in frames:
            canvas.restore_region(background)
            artists = [axes.text(*place, drawing.steps[frame], ha='center', color='dimgrey')]
            for column in range(count):
                artists += cell.draw(axes, column, frame, column * cell.width, -_CAPTION)
            for artist in artists:
                axes.draw_artist(artist)
                artist.remove()
            image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert('RGB')
            images.append(image.quantize(255))
    # Browsers slow down frames shorter than 20 ms, and a GIF frame can last at most 655 s.
    duration = np.clip(1000 * len(drawing.steps) / len(frames) / fps, 20, 600_000)
    images[0].save(path, save_all=True, append_images=images[1:], duration=int(duration), loop=0)


def _evenly_spaced(length: int, most: int) -> list[int]:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int).tolist()


@contextmanager
def _sheet(drawing: Drawing, width: float, height: float) -> Iterator[Any]:
    """Create a figure with the title and legend, and yield axes for the content.

    The axes are measured in inches. Their origin is the top left corner of a free area of the given
    width and height.
    """
    key, full_width = legend_entries(drawing.panels), max(width + 2 * _MARGIN, _MIN_WIDTH)
    head, foot = _HEADING if drawing.title else _GAP, legend_height(key, full_width) + _GAP
    with blank_figure(full_width, head + height + foot) as figure:
        axes, left = figure.add_axes((0, 0, 1, 1)), (width - full_width) / 2
        axes.set(xlim=(left, left + full_width), ylim=(-height - foot, head))
        axes.set_axis_off()
        size = title_size(drawing.title, full_width)
        axes.text(width / 2, head / 2, drawing.title, ha='center', va='center', size=size)
        add_legend(figure, key)
        _draw_axis_directions(axes, drawing, np.array([-_MARGIN / 2, _CAPTION + 0.25 - height]))
        yield axes


def _draw_axis_directions(axes: Any, drawing: Drawing, origin: np.ndarray) -> None:
    for name, direction in zip('xyz', (drawing.view @ drawing.axes).T[:, :2], strict=True):
        axes.plot(*np.c_[origin, origin + 0.12 * direction], color='grey', linewidth=0.8)
        tip = origin + 0.12 * direction + 0.055 * direction / np.linalg.norm(direction)
        axes.text(*tip, name, ha='center', va='center', size=7, color='dimgrey')


class _Cell:
    """The box in which one frame of one panel is drawn. Its aspect ratio follows the clip's."""

    def __init__(self, drawing: Drawing, width: float) -> None:
        self.drawing, self.view = drawing, drawing.view
        seen = [np.concatenate(list(panel.frames)) @ self.view[:2].T for panel in drawing.panels]
        own = [panel.own_scale for panel in drawing.panels]
        shared = inlier_bounds(np.concatenate([s for s, o in zip(seen, own, strict=True) if not o]))
        self.boxes = [inlier_bounds(s) if o else shared for s, o in zip(seen, own, strict=True)]
        across, upward = np.maximum(shared[1] - shared[0], 1e-6)
        self.width, self.height = width, width * float(np.clip(upward / across, 0.6, 1.15))

    def draw(self, axes: Any, place: int, frame: int, left: float, top: float) -> Sequence[Any]:
        """Draw one frame of panel number ``place``, and return the new Matplotlib artists."""
        panel, (low, high) = self.drawing.panels[place], self.boxes[place]
        size = np.array([self.width, self.height]) - _GAP
        middle = np.array([left + self.width / 2, top - self.height / 2])
        scale = 0.86 * (size / np.maximum(high - low, 1e-6)).min()

        def on_sheet(points: np.ndarray) -> np.ndarray:
            return middle + scale * (points @ self.view[:2].T - (low + high) / 2)

        box = axes.add_patch(Rectangle(tuple(middle - size / 2), *size, color='#f6f7f9'))
        points, codes = panel.frames[frame], panel.codes[frame]
        sizes = np.array([style.size for style in panel.styles])[codes]
        order = np.lexsort((points @ self.view[2], sizes))
        artists = [
            axes.scatter(
                *on_sheet(points[order]).T,
                s=(72 * min(self.width, 3.2) * self.drawing.dots[place] * sizes[order]) ** 2,
                c=to_rgba_array([style.color for style in panel.styles])[codes[order]],
                linewidths=0,
            )
        ]
        for ball in panel.balls[frame] if len(panel.balls) else ():
            outline = Circle(tuple(on_sheet(ball[:3])), scale * ball[3], fill=False, color='grey')
            artists.append(axes.add_patch(outline))
        for artist in artists:
            artist.set_clip_path(box)
        return [box, *artists]
