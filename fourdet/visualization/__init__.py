"""Pictures. None needs a display."""

from .robustness import plot_robustness

__all__ = ['plot_robustness']
