"""A toolbox for learning from point cloud videos."""

import os
import sys

from .without_opencv import StandInFinder

__version__ = '0.2.0'

sys.meta_path.insert(0, StandInFinder())  # type: ignore[arg-type]

# PyTorch's threads spin for milliseconds while they wait for each other, which makes training ten
# times slower beside another program. OpenMP reads this setting once, when torch is imported.
THREADS_YIELD = 'torch' not in sys.modules or 'GOMP_SPINCOUNT' in os.environ
if 'torch' not in sys.modules and 'OMP_WAIT_POLICY' not in os.environ:
    os.environ.setdefault('GOMP_SPINCOUNT', '1000')
