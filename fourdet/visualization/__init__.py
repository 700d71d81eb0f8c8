"""Functions that draw NumPy arrays to files. They need neither PyTorch nor a display."""

from .clips import plot_clip
from .curves import plot_robustness
from .predictions import plot_confusion, plot_timeline, plot_tsne
from .top_view import plot_top_view

__all__ = [
    'plot_clip',
    'plot_confusion',
    'plot_robustness',
    'plot_timeline',
    'plot_top_view',
    'plot_tsne',
]
