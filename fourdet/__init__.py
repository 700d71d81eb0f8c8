"""A toolbox for learning from point cloud videos."""

import os
import sys

from .without_opencv import StandInFinder

__version__ = '0.2.0'

sys.meta_path.insert(0, StandInFinder())  # type: ignore[arg-type]

# By default, PyTorch's idle threads spin for so long that they hold up our own operators' threads.
# OpenMP reads this when torch is imported.
if 'OMP_WAIT_POLICY' not in os.environ:
    os.environ.setdefault('GOMP_SPINCOUNT', '10000')
