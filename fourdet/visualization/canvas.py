"""What all pictures share: literal text, the classes' colours and names, legends, files."""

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
    [0, 2, 4, 6, 8, 10, 12, 16, 18, 14, 1, 3, 5, 7, 9, 11, 13, 17, 19]  # Pale grey means no label.
]
_FALLBACK_FONTS = (
    'Noto Sans CJK JP', 'Noto Sans CJK SC', 'WenQuanYi Zen Hei', 'Microsoft YaHei',
    'Arial Unicode MS',
)  # fmt: skip
_LEGEND_LINE_INCHES = 0.21
_MAX_NAME_LENGTH = 40


def class_color(label: int) -> str:
    """The same colour in every picture. A negative label, for unlabelled, is pale grey."""
    if label < 0:
        return PALE
    if label < len(_CLASS_COLORS):
        return to_hex(_CLASS_COLORS[label])
    return to_hex(tuple(hsv_to_rgb([label * 0.618 % 1, 0.5 + label % 2 * 0.4, 0.85])))


def class_caption(label: int, classes: Sequence[str] | None) -> str:
    """The class's name on one short line, or its number if it has none."""
    if label < 0:
        return 'no label'
    name = ' '.join(class_name(label, classes).split())
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f'{name[:half]}…{name[1 - half :]}'


def class_legend(labels: Any, classes: Sequence[str] | None) -> list[tuple[str, str]]:
    """The name and colour of each class among the labels."""
    return [(class_caption(n, classes), class_color(n)) for n in np.unique(labels).tolist()]


def as_labels(values: Any, name: str) -> np.ndarray:
    """``[n]`` int64 labels, or an error that names the argument."""
    labels = np.asarray(values)
    if labels.ndim != 1 or (labels.size and labels.dtype.kind not in 'iub'):
        raise FourdetError(
            f'{name} must be [n] whole numbers, got {labels.dtype} of shape {list(labels.shape)}.'
        )
    return labels.astype(np.int64)


def require_suffix(path: str | Path, suffixes: Sequence[str]) -> str:
    """The file's suffix in lower case, if it is one of these."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise FourdetError(f'Cannot draw {path}: end its name with {" or ".join(suffixes)}.')
    return suffix


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """The path, with its folder made. A failure to write it becomes a ``FourdetError``."""
    check_output(path)  # A PNG file may be a frame of depth.
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        yield Path(path)
    except OSError as error:
        raise FourdetError(f'Cannot write {path}: {error.strerror}.') from error


@contextmanager
def blank_figure(width: float, height: float, **options: Any) -> Iterator[Figure]:
    """A figure of this size in inches, in which ``$`` is a character and starts no formula."""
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
    """A figure that lays itself out, and is saved when the block ends."""
    require_suffix(path, CHART_SUFFIXES)
    with blank_figure(width, height, layout='constrained') as figure:
        if title:
            figure.suptitle(title, fontsize=title_size(title, width))
        yield figure
        with writing(path) as file:
            figure.savefig(file)


def title_size(title: str, width: float) -> float:
    """A font size at which the title fits in so many inches."""
    return min(11.0, 115 * width / max(len(title), 1))


def legend_height(key: Sequence[tuple[str, str]], width: float) -> float:
    """The inches that :func:`add_legend` needs in a figure of this width."""
    return 0.15 + _LEGEND_LINE_INCHES * -(-len(key) // _legend_columns(key, width)) if key else 0.0


def add_legend(figure: Figure, key: Sequence[tuple[str, str]]) -> None:
    """Put names and their colours at the foot of the figure."""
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
    # Set afterwards, since Matplotlib drops a label that starts with an underscore.
    for text, (name, _) in zip(legend.get_texts(), key, strict=True):
        text.set_text(name)


def _legend_columns(key: Sequence[tuple[str, str]], width: float) -> int:
    widths = [0.4 + 0.07 * len(name) for name, _ in key]
    return len(key) if sum(widths) < width else max(1, int(width / max(widths)))
