"""Point operators: Numba kernels on a CPU, plain PyTorch on any other device."""

from .backend import use_reference
from .embedding import tube_embedding
from .points import ball_query, chamfer_distance, farthest_point_sample
from .tubes import build_tubes

__all__ = [
    'ball_query',
    'build_tubes',
    'chamfer_distance',
    'farthest_point_sample',
    'tube_embedding',
    'use_reference',
]
