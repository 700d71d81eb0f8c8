"""Charts of a model's outputs: a confusion matrix, a timeline of actions and a t-SNE plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from fourdet.errors import FourdetError

from .canvas import (
    add_legend,
    as_labels,
    chart,
    class_caption,
    class_color,
    class_legend,
    legend_height,
)

_MAX_ANNOTATED_CLASSES = 30
_TIMELINE_WIDTH = 9.0
_TSNE_WIDTH = 7.0


def plot_confusion(
    counts: ArrayLike, path: str | Path, *, classes: Sequence[str] | None = None, title: str = ''
) -> None:
    """Draw a confusion matrix, with each row as percentages of its true class.

    Args:
        counts: ``[classes, classes]`` counts. Rows are true classes, and columns are predicted
            ones.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
        classes: The class names. Without them, classes are shown by number.
        title: The title of the picture.
    """
    counts = np.asarray(counts)
    if counts.ndim != 2 or not 0 < len(counts) == counts.shape[1]:
        raise FourdetError(
            f'counts must be a square matrix of shape [classes, classes], got {list(counts.shape)}.'
        )
    size, totals = len(counts), counts.sum(axis=1)
    shares = 100 * counts / np.maximum(totals, 1)[:, None]
    names = [class_caption(label, classes) for label in range(size)]
    side = float(np.clip(0.3 * size, 3.2, max(9, 0.14 * size))) + 0.06 * max(map(len, names))
    with chart(path, side + 1.9, side + 0.7, title) as figure:
        axes = figure.add_subplot(xlabel='predicted', ylabel='truth (count)')
        image = axes.imshow(shares, cmap='Blues', vmin=0, vmax=100, aspect='auto')
        figure.colorbar(image, label='% of the true class', shrink=0.7)
        slant = 45 if size <= _MAX_ANNOTATED_CLASSES else 90
        axes.set_xticks(
            range(size), names, ha='right', va='center', rotation=slant, rotation_mode='anchor'
        )
        axes.set_yticks(range(size), [f'{a} ({n:,})' for a, n in zip(names, totals, strict=True)])
        axes.spines[:].set_visible(True)
        for row, column in np.argwhere(counts) if size <= _MAX_ANNOTATED_CLASSES else ():
            share = shares[row, column]
            text, color = f'{share:.0f}' if share >= 1 else '<1', 'w' if share > 55 else 'k'
            axes.text(column, row, text, ha='center', va='center', color=color, size=8)


def plot_timeline(
    predicted: ArrayLike,
    path: str | Path,
    *,
    truth: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    title: str = '',
) -> None:
    """Draw the action in each frame of a video as a bar of colours.

    Args:
        predicted: ``[T]`` predicted classes, with -1 for no label.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
        truth: ``[T]`` true classes, which are drawn above the predictions.
        classes: The class names. Without them, classes are shown by number.
        title: The title of the picture.
    """
    given = {'truth': truth, 'predicted': predicted}
    rows = {name: as_labels(row, name) for name, row in given.items() if row is not None}
    lengths = [len(row) for row in rows.values()]
    if min(lengths) == 0 or len(set(lengths)) > 1:
        raise FourdetError(
            f'{" and ".join(rows)} must have one label for each frame, got lengths {lengths}.'
        )
    key = class_legend(list(rows.values()), classes)
    with chart(
        path, _TIMELINE_WIDTH, 0.9 + 0.45 * len(rows) + legend_height(key, _TIMELINE_WIDTH), title
    ) as figure:
        axes = figure.add_subplot()
        for place, labels in enumerate(rows.values()):
            present, codes = np.unique(labels, return_inverse=True)
            colors = to_rgba_array(list(map(class_color, present.tolist())))[codes]
            extent = (0, len(labels), place - 0.42, place + 0.42)
            axes.imshow(colors[None], extent=extent, aspect='auto', interpolation='nearest')
        axes.set(xlabel='frame', ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), list(rows))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.tick_params(left=False)
        axes.spines['left'].set_visible(False)
        add_legend(figure, key)


def plot_tsne(
    features: ArrayLike,
    path: str | Path,
    *,
    labels: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    title: str = '',
) -> None:
    """Draw feature vectors in two dimensions with t-SNE.

    The features are standardised first. The seed is fixed, so the same input gives the same plot.

    Args:
        features: ``[n, C]`` feature vectors, with n at least 3 and C at least 2.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
        labels: ``[n]`` classes by which to colour the points.
        classes: The class names. Without them, classes are shown by number.
        title: The title of the picture.
    """
    # scikit-learn takes a second to import, and the other pictures do not need it.
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import scale

    features = np.asarray(features, np.float64)
    if features.ndim != 2 or len(features) < 3 or features.shape[1] < 2:
        raise FourdetError(
            't-SNE needs features of shape [n, C] with n at least 3 and C at least 2, got '
            f'{list(features.shape)}.'
        )
    if not np.isfinite(features).all() or not np.ptp(features, axis=0).any():
        raise FourdetError('t-SNE needs features that are finite and not all the same.')
    codes = np.zeros(len(features), int) if labels is None else as_labels(labels, 'labels')
    if len(codes) != len(features):
        raise FourdetError(
            f'labels must have one entry for each of the {len(features)} feature vectors, got '
            f'{len(codes)}.'
        )
    key = [] if labels is None else class_legend(codes, classes)
    with chart(path, _TSNE_WIDTH, 5 + legend_height(key, _TSNE_WIDTH), title) as figure:
        tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=0)
        x, y = tsne.fit_transform(scale(features)).T
        axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
        axes.scatter(
            x,
            y,
            c=list(map(class_color, codes.tolist())),
            s=np.clip(8000 / len(features), 4, 45),
            edgecolors='white',
            linewidths=0.3,
        )
        add_legend(figure, key)
