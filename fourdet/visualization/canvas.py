"""Helpers that all pictures share: class colours and names, figures, legends and output files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fourdet.errors import FourdetError
from fourdet.io.outputs import check_output
from fourdet.labels import class_name

CHART_SUFFIXES = ('.png', '.svg', '.pdf')
PALE = '#cdd2d8'
_CLASS_COLORS = np.array(colormaps['tab20'](np.arange(20)))[
    # Skip pale grey, which means "no label".
    [0, 2, 4, 6, 8, 10, 12, 16, 18, 14, 1, 3, 5, 7, 9, 11, 13, 17, 19]
]
_FALLBACK_FONTS = (
    'Noto Sans CJK JP', 'Noto Sans CJK SC', 'WenQuanYi Zen Hei', 'Microsoft YaHei',
    'Arial Unicode MS',
)  # fmt: skip
_LEGEND_LINE_INCHES = 0.21
_MAX_NAME_LENGTH = 40


def class_color(label: int) -> str:
    """Return the colour that a class has in every picture. Negative labels are pale grey."""
    if label < 0:
        return PALE
    if label < len(_CLASS_COLORS):
        return to_hex(_CLASS_COLORS[label])
    return to_hex(tuple(hsv_to_rgb([label * 0.618 % 1, 0.5 + label % 2 * 0.4, 0.85])))


def class_caption(label: int, classes: Sequence[str] | None) -> str:
    """Return a class's name, shortened to fit on one line, or its number if it has no name."""
    if label < 0:
        return 'no label'
    name = ' '.join(class_name(label, classes).split())
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f'{name[:half]}…{name[1 - half :]}'


def class_legend(labels: Any, classes: Sequence[str] | None) -> list[tuple[str, str]]:
    """Return the name and colour of each class that occurs in ``labels``."""
    return [(class_caption(n, classes), class_color(n)) for n in np.unique(labels).tolist()]


def as_labels(values: Any, name: str) -> np.ndarray:
    """Convert to ``[n]`` int64 labels. ``name`` identifies the argument in the error message."""
    labels = np.asarray(values)
    if labels.ndim != 1 or (labels.size and labels.dtype.kind not in 'iub'):
        raise FourdetError(
            f'{name} must be a one-dimensional array of integers, got {labels.dtype} with shape '
            f'{list(labels.shape)}.'
        )
    return labels.astype(np.int64)


def require_suffix(path: str | Path, suffixes: Sequence[str]) -> str:
    """Return the file's suffix in lower case, or raise an error if it is not in ``suffixes``."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise FourdetError(
            f'Cannot draw {path}: the file name must end with {" or ".join(suffixes)}.'
        )
    return suffix


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """Create the folder for an output file, and report write errors as ``FourdetError``."""
    check_output(path)  # An existing PNG file could be a frame of a depth recording.
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        yield Path(path)
    except OSError as error:
        raise FourdetError(f'Cannot write {path}: {error.strerror}.') from error


@contextmanager
def blank_figure(width: float, height: float, **options: Any) -> Iterator[Figure]:
    """Create a figure of this size in inches. Its text shows ``$`` literally, not as maths."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    style: dict[Any, Any] = {
        'text.parse_math': False,
        'text.usetex': False,
        'font.family': ['DejaVu Sans', *(font for font in _FALLBACK_FONTS if font in installed)],
        'font.size': 9,
        'axes.spines.top': False,
        'axes.spines.right': False,
    }
    with matplotlib.rc_context(style):
        figure = Figure((width, height), dpi=110, **options)
        FigureCanvasAgg(figure)
        yield figure


@contextmanager
def chart(path: str | Path, width: float, height: float, title: str) -> Iterator[Figure]:
    """Create a figure with automatic layout, and save it to ``path`` when the block ends."""
    require_suffix(path, CHART_SUFFIXES)
    with blank_figure(width, height, layout='constrained') as figure:
        if title:
            figure.suptitle(title, fontsize=title_size(title, width))
        yield figure
        with writing(path) as file:
            figure.savefig(file)


def title_size(title: str, width: float) -> float:
    """Return a font size at which the title fits into ``width`` inches."""
    return min(11.0, 115 * width / max(len(title), 1))


def legend_height(key: Sequence[tuple[str, str]], width: float) -> float:
    """Return the height in inches that ``add_legend`` needs in a figure of this width."""
    return 0.15 + _LEGEND_LINE_INCHES * -(-len(key) // _legend_columns(key, width)) if key else 0.0


def add_legend(figure: Figure, key: Sequence[tuple[str, str]]) -> None:
    """Add a legend of (name, colour) pairs at the bottom of the figure."""
    if not key:
        return
    legend = figure.legend(
        [Line2D([], [], color=color, marker='o', linestyle='') for _, color in key],
        ['-'] * len(key),
        loc='outside lower center' if figure.get_layout_engine() else 'lower center',
        ncols=_legend_columns(key, figure.get_figwidth()),
        frameon=False,
        handletextpad=0.1,
        columnspacing=1.0,
    )
    # Set the names afterwards, because Matplotlib drops labels that start with an underscore.
    for text, (name, _) in zip(legend.get_texts(), key, strict=True):
        text.set_text(name)


def _legend_columns(key: Sequence[tuple[str, str]], width: float) -> int:
    widths = [0.4 + 0.07 * len(name) for name, _ in key]
    return len(key) if sum(widths) < width else max(1, int(width / max(widths)))
