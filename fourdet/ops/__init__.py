"""Point operators: Numba kernels on a CPU, plain PyTorch on any other device."""

from .backend import use_reference
from .embedding import tube_embedding
from .gaussian import Gaussians, fit_gaussians
from .planes import fit_planes, nearest_plane
from .points import ball_query, chamfer_distance, farthest_point_sample, interpolate_features
from .tubes import build_tubes

__all__ = [
    'Gaussians',
    'ball_query',
    'build_tubes',
    'chamfer_distance',
    'farthest_point_sample',
    'fit_gaussians',
    'fit_planes',
    'interpolate_features',
    'nearest_plane',
    'tube_embedding',
    'use_reference',
]
