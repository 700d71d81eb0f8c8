"""Draws a labelled scan as seen from above."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL

from .canvas import PALE, add_legend, as_labels, chart, class_color, class_legend, legend_height

_PIXELS, _PANEL_INCHES = 480, 4.6
_RIGHT, _WRONG = '#7d8691', '#e3001b'


def up_axis_of(points: np.ndarray, vertical: str | None) -> int:
    """Return the index of the vertical axis of ``[n, 3 + F]`` points.

    This is the axis that ``vertical`` names, such as 2 for ``'z-up'``. If ``vertical`` is None, it
    is the axis along which the points extend least.
    """
    if vertical:
        return 'xyz'.index(vertical[0])
    return int(np.ptp(np.percentile(points[:, :3], [2, 98], axis=0), axis=0).argmin())


def plot_top_view(
    points: np.ndarray,
    predicted: Any,
    path: str | Path,
    *,
    truth: Any = None,
    classes: Sequence[str] | None = None,
    title: str = '',
    up_axis: int = 2,
) -> None:
    """Draw a scan's predicted classes from above.

    Args:
        points: ``[n, 3 + F]`` points. The picture may crop the outermost 2% along each axis.
        predicted: ``[n]`` predicted classes, with -1 for no label.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
        truth: ``[n]`` true classes. If given, they and the errors are drawn beside the prediction.
        classes: The class names. Without them, classes are shown by number.
        title: The title of the picture.
        up_axis: The vertical axis: 0 for x, 1 for y or 2 for z.
    """
    given = {'truth': truth, 'prediction': predicted}
    labels = {name: as_labels(x, name) for name, x in given.items() if x is not None}
    if not len(points) or any(len(some) != len(points) for some in labels.values()):
        raise FourdetError(
            'points must not be empty, and predicted and truth must have one label for each point.'
        )
    present = np.unique(np.concatenate(list(labels.values())))
    palette = np.array([to_rgb(class_color(label)) for label in present.tolist()])
    plane = [(up_axis + 1) % 3, (up_axis + 2) % 3]
    upwards = np.argsort(points[:, up_axis], kind='stable')  # The highest point is drawn last.
    panels = {name: palette[np.searchsorted(present, x)] for name, x in labels.items()}
    key = class_legend(present, classes)
    if truth is not None:
        is_scored = labels['truth'] != IGNORE_LABEL
        is_wrong = is_scored & (labels['truth'] != labels['prediction'])
        colors = np.array(list(map(to_rgb, (PALE, _RIGHT, _WRONG))))[1 * is_scored + is_wrong]
        share = is_wrong.sum() / max(is_scored.sum(), 1)
        panels[f'errors, in red: {share:.1%}'] = colors

    low, high = np.percentile(points[:, plane], [1, 99], axis=0)
    middle, reach = (low + high) / 2, (high - low).max() / 2 or 1.0
    pixels = np.floor((points[:, plane] - middle + reach) / (2 * reach) * _PIXELS).astype(np.int64)
    is_shown = ((pixels >= 0) & (pixels < _PIXELS)).all(axis=1)
    shown = upwards[is_shown[upwards]]
    width = _PANEL_INCHES * len(panels)
    with chart(path, width, _PANEL_INCHES + 0.4 + legend_height(key, width), title) as figure:
        row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, colors) in zip(row, panels.items(), strict=True):
            image = np.ones((_PIXELS, _PIXELS, 3))
            image[pixels[shown, 1], pixels[shown, 0]] = colors[shown]
            edges = [middle[axis] + side * reach for axis in (0, 1) for side in (-1, 1)]
            axes.imshow(image, origin='lower', extent=edges)
            axes.set(title=name, xlabel='xyz'[plane[0]])
        row[0].set(ylabel='xyz'[plane[1]])
        add_legend(figure, key)
