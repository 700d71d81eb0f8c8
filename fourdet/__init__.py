"""A toolbox for learning from point cloud videos."""

import os
import sys

from .without_opencv import StandInFinder

__version__ = '0.2.0'

sys.meta_path.insert(0, StandInFinder())  # type: ignore[arg-type]

# By default, PyTorch's idle OpenMP threads busy-wait for so long that they slow down the threads of
# our own operators. OpenMP reads this setting when torch is first imported.
if 'OMP_WAIT_POLICY' not in os.environ:
    os.environ.setdefault('GOMP_SPINCOUNT', '10000')
