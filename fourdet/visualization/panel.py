"""A clip with coloured points, which is what the frame strip, the GIF and the player draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from .canvas import class_caption, class_color

Frames = Sequence[np.ndarray]
_SHADES = 24


class PointStyle(NamedTuple):
    """How a point is drawn.

    Attributes:
        color: Its colour, as a hex string.
        name: Its name in the legend. A style without a name is left out of the legend.
        size: Its relative size. Larger points are drawn on top of smaller ones.
    """

    color: str
    name: str = ''
    size: float = 1.0


@dataclass(frozen=True)
class Panel:
    """One view of a clip of T frames, such as its true labels or its predictions.

    Attributes:
        title: The caption of the panel.
        frames: T arrays of ``[n, 3]`` coordinates.
        codes: T arrays of ``[n]`` indices into ``styles``. Without them, points are shaded by
            height or depth.
        styles: The styles that ``codes`` refers to.
        balls: T arrays of ``[k, 4]`` centres and radii of spheres to outline.
        own_scale: Scale this panel separately, because its unit differs from that of the others.
    """

    title: str
    frames: Frames
    codes: Frames = ()
    styles: Sequence[PointStyle] = ()
    balls: Frames = ()
    own_scale: bool = False

    @classmethod
    def of_labels(
        cls, title: str, frames: Frames, labels: Frames, classes: Sequence[str] | None
    ) -> 'Panel':
        """Colour the points by class. ``labels`` has one ``[n]`` array for each frame."""
        present = np.unique(np.concatenate(list(labels)))
        styles = [PointStyle(class_color(n), class_caption(n, classes)) for n in present.tolist()]
        return cls(title, frames, [np.searchsorted(present, some) for some in labels], styles)

    @classmethod
    def of_layers(
        cls, title: str, layers: Mapping[PointStyle, Frames], balls: Frames = ()
    ) -> 'Panel':
        """Overlay several clips of the same length, each drawn in its own style."""
        by_frame = list(zip(*layers.values(), strict=True))
        codes = [np.repeat(range(len(layers)), list(map(len, parts))) for parts in by_frame]
        return cls(title, list(map(np.concatenate, by_frame)), codes, list(layers), balls)

    @classmethod
    def of_values(
        cls,
        title: str,
        frames: Frames,
        values: Frames,
        colormap: str,
        ends: tuple[str, str] = ('', ''),
    ) -> 'Panel':
        """Shade the points by a value.

        Args:
            title: The caption of the panel.
            frames: T arrays of ``[n, 3]`` coordinates.
            values: T arrays of ``[n]`` values.
            colormap: The name of a Matplotlib colormap.
            ends: The legend's names for the lowest and the highest shade.
        """
        low, high = np.percentile(np.concatenate(list(values)), [2, 98])
        steps = np.linspace(low, high, _SHADES + 1)[1:-1]
        colors = colormaps[colormap](np.linspace(0.08, 0.88, _SHADES))
        names = [ends[0], *[''] * (_SHADES - 2), ends[1]]
        styles = [
            PointStyle(to_hex(color), name) for color, name in zip(colors, names, strict=True)
        ]
        return cls(title, frames, [np.searchsorted(steps, some) for some in values], styles)

    def reordered(self, order: Sequence[int]) -> 'Panel':
        """Return a copy with the frames in the given order."""
        frames, codes, balls = (
            [values[place] for place in order] if len(values) else ()
            for values in (self.frames, self.codes, self.balls)
        )
        return replace(self, frames=frames, codes=codes, balls=balls)


def legend_entries(panels: Sequence[Panel]) -> list[tuple[str, str]]:
    """Return the distinct (name, colour) pairs of the panels' named styles."""
    named = [(style.name, style.color) for panel in panels for style in panel.styles if style.name]
    return list(dict.fromkeys(named))
