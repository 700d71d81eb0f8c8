"""Operators on point clouds, such as sampling and neighbour search.

The expensive operators have a reference implementation in plain PyTorch, and faster kernels that
give the same result: Numba kernels on the CPU and, for most, Triton kernels on CUDA. The right one
is chosen automatically, and Triton is optional.
"""

from .backend import use_reference
from .curves import curve_neighbors, curve_order, neighbor_max
from .gaussian import Gaussians, fit_gaussians
from .planes import fit_planes, nearest_plane
from .points import (
    ball_query,
    chamfer_distance,
    farthest_point_sample,
    inlier_indices,
    interpolate_features,
)
from .state_space import selective_scan
from .tubes import build_tubes, gaussian_moments, tube_embedding

__all__ = [
    'Gaussians',
    'ball_query',
    'build_tubes',
    'chamfer_distance',
    'curve_neighbors',
    'curve_order',
    'farthest_point_sample',
    'fit_gaussians',
    'fit_planes',
    'gaussian_moments',
    'inlier_indices',
    'interpolate_features',
    'nearest_plane',
    'neighbor_max',
    'selective_scan',
    'tube_embedding',
    'use_reference',
]
