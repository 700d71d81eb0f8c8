"""From the cells that moved to whole bodies, with their still parts and without the furniture."""

from collections.abc import Sequence

import numpy as np
import scipy

from .cells import View, components, dilate, large_groups, principal_axes, quick_tree

FEWEST_MOVED = 8
# A trunk is joined to its moving arm in at least this share of the frames. A passed chair does not.
_LEAST_CONTACT = 0.3
# In body lengths from its axis: the radius of a body's core, and of all its still parts.
_CORE_RADIUS, _OUTER_RADIUS = 0.14, 0.33
# As shares of the view's distance: the axis is sought with so wide a cylinder, so far each way.
_AXIS_RADIUS, _LONGEST = 0.06, 0.8
# An axis that stands on the floor wins with this share of the longest one's length.
_UPRIGHT_SHARE = 0.6
# A still arm may stick out: so many cells for each of the core.
_MOST_OUTSIDE = 0.15
_TRIED_AXES = 128
# A body that is this share of all in view has been cut out already.
_CUT_OUT_SHARE = 0.75
# Still pieces up to this share of a body, and so many cells from it, are a hand or a foot.
_LARGEST_PIECE, _FARTHEST_PIECE = 0.1, 3.0


def limb_length(
    centroids: np.ndarray, graph: 'scipy.sparse.csr_matrix', solid: np.ndarray, moved: np.ndarray
) -> float:
    """The length of the largest moving thing, in the frame that shows the most of it."""
    motions = components(graph, moved)
    if not len(numbers := large_groups(motions, FEWEST_MOVED)):
        return 0.0
    seen = solid & (motions == numbers[0])[:, None]
    return float(principal_axes(centroids[seen[:, seen.sum(axis=0).argmax()]])[0][2])


def find_bodies(
    centroids: np.ndarray,
    graph: 'scipy.sparse.csr_matrix',
    solid: np.ndarray,
    moved: np.ndarray,
    on_plane: np.ndarray,
    view: View,
    upright: Sequence[np.ndarray],
) -> np.ndarray:
    """Which of ``[m, 3]`` cells hold a subject in some frame.

    Args:
        solid: ``[m, frames]`` whether a surface was in each cell.
        moved: ``[m]`` whether that surface was elsewhere in other frames.
        on_plane: ``[m]`` whether it is a floor's or a wall's.
        upright: The ``[3]`` normals of what may be the floor.
    """
    motions = components(graph, moved & ~on_plane)
    numbers = large_groups(motions, FEWEST_MOVED)
    bodies = np.isin(motions, numbers)
    if not bodies.any():
        return bodies
    things = components(graph, solid.any(axis=1) & ~on_plane)
    standing = solid & np.isin(things, things[bodies])[:, None]
    still, presence = (things >= 0) & ~bodies, solid.mean(axis=1)
    rows = np.flatnonzero(standing.any(axis=1))
    standing, links = standing[rows], graph[rows][:, rows]
    # Frame by frame, since stray points of many frames would add up to bridges.
    clusters = _clusters_by_frame(links, standing)
    for number in numbers:
        motion = motions[rows] == number
        neighbours = rows[dilate(links, motion) & still[rows]]
        if len(neighbours) and bodies[neighbours].mean() > 0.5:  # Another limb of a known body.
            continue
        both_seen = standing[:, standing[motion].any(axis=0)].sum(axis=1)
        joined = motion | (_times_joined(clusters, motion) > _LEAST_CONTACT * both_seen)
        # People shift as they act, so their resting pose has cells that no frame of the motion has.
        at_rest = _times_joined(clusters, joined) > _LEAST_CONTACT * standing.sum(axis=1)
        body = rows[joined | (at_rest & (both_seen == 0) & still[rows])]
        own_links, weights = graph[body][:, body], presence[body]
        joints = (own_links @ (weights * (motions[body] == number))) * weights * still[body]
        is_cut_out = weights.sum() > _CUT_OUT_SHARE * presence.sum()
        if joints.any() and not is_cut_out:
            axis = _distances_from_axis(centroids[body], weights, joints, view, upright)
            body = body[_without_furniture(own_links, weights, still[body], *axis)]
        bodies[body] = True
    parts = components(graph, still & ~bodies)
    return bodies | _loose_pieces(centroids, parts, bodies, dilate(graph, on_plane))


def _times_joined(clusters: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """``[m]`` the number of frames in which each cell is connected to one of the masked cells."""
    return ((clusters >= 0) & np.isin(clusters, clusters[cells])).sum(axis=1)


def _clusters_by_frame(graph: 'scipy.sparse.csr_matrix', solid: np.ndarray) -> np.ndarray:
    """``[m, frames]`` numbers of the connected groups of each frame's cells, all different."""
    links = scipy.sparse.triu(graph, 1, format='coo')
    first, second = links.row, links.col
    link, frame = np.nonzero(solid[first] & solid[second])
    nodes, count = np.cumsum(solid).reshape(solid.shape) - 1, solid.sum()
    ends = nodes[first[link], frame], nodes[second[link], frame]
    network = scipy.sparse.csr_matrix((np.ones(len(link)), ends), shape=(count, count))
    _, clusters = scipy.sparse.csgraph.connected_components(network, directed=False)
    return np.where(solid, clusters[nodes], -1)


def _without_furniture(
    graph: 'scipy.sparse.csr_matrix',
    weights: np.ndarray,
    still: np.ndarray,
    distances: np.ndarray,
    length: float,
) -> np.ndarray:
    """Which cells stay, if what lies far from the body's axis is cut off at its narrowest link.

    Args:
        weights: ``[m]`` the share of the frames in which each cell is occupied.
        distances: ``[m]`` from the axis of a body of this length.
    """
    core = distances < _CORE_RADIUS * length
    outside = still & (distances > _OUTER_RADIUS * length)
    if weights[outside].sum() <= _MOST_OUTSIDE * weights[core].sum():
        return np.ones(len(still), bool)
    kept = ~still
    kept[still] = _minimum_cut(graph[still][:, still], core[still], outside[still])
    return kept


def _distances_from_axis(
    centroids: np.ndarray,
    weights: np.ndarray,
    joints: np.ndarray,
    view: View,
    upright: Sequence[np.ndarray],
) -> tuple[np.ndarray, float]:
    """``[m]`` distances from the body's long axis, and its length.

    The axis is the line past the joints along which the most is filled.

    Args:
        joints: ``[m]`` how much each still cell touches moving ones.
    """
    rng, radius = np.random.default_rng(0), max(_AXIS_RADIUS * view.distance, 1.5)
    starts = centroids[rng.choice(len(joints), _TRIED_AXES, p=joints / joints.sum())]
    directions = rng.normal(size=(_TRIED_AXES, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def measure(start: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        offsets = centroids - start
        along = offsets @ direction
        distances = np.sqrt(np.maximum(np.einsum('ij,ij->i', offsets, offsets) - along**2, 0))
        inside = weights * ((distances < radius) & (abs(along) < _LONGEST * view.distance))
        slices = np.bincount((along - along.min()).astype(int), inside)
        return distances, inside, float(np.minimum(slices / radius, 1).sum())

    def settle(start: np.ndarray, direction: np.ndarray, may_turn: bool) -> tuple:
        distances, inside, length = measure(start, direction)
        for _ in range(3):
            if inside.any():
                start = np.average(centroids, axis=0, weights=inside)
                if may_turn:
                    direction = principal_axes(centroids[inside >= inside.max() / 2])[1][2]
                distances, inside, length = measure(start, direction)
        return distances, length

    best = max(zip(starts, directions, strict=True), key=lambda line: measure(*line)[2])
    free = settle(*best, may_turn=True)
    middle = np.average(centroids, axis=0, weights=joints)
    standing = [settle(middle, normal, may_turn=False) for normal in upright]
    return max(
        (x for x in standing if x[1] >= _UPRIGHT_SHARE * free[1]), key=lambda x: x[1], default=free
    )


def _minimum_cut(
    graph: 'scipy.sparse.csr_matrix', inside: np.ndarray, outside: np.ndarray
) -> np.ndarray:
    """``[m]`` the cells left with ``inside`` when the fewest links part it from ``outside``."""
    source, sink, unbreakable = len(inside), len(inside) + 1, 2**12
    links, first, last = graph.tocoo(), np.flatnonzero(inside), np.flatnonzero(outside)
    rows = np.concatenate([links.row, np.full_like(first, source), last]).astype(np.int32)
    columns = np.concatenate([links.col, first, np.full_like(last, sink)]).astype(np.int32)
    capacities = np.where(np.arange(len(rows)) < links.nnz, 1, unbreakable).astype(np.int32)
    network = scipy.sparse.csr_matrix((capacities, (rows, columns)), shape=(sink + 1, sink + 1))
    unused = network - scipy.sparse.csgraph.maximum_flow(network, source, sink).flow
    reached = scipy.sparse.csgraph.breadth_first_order(
        unused > 0, source, return_predecessors=False
    )
    return np.isin(np.arange(len(inside)), reached)


def _loose_pieces(
    centroids: np.ndarray, parts: np.ndarray, bodies: np.ndarray, by_plane: np.ndarray
) -> np.ndarray:
    """``[m]`` the cells of small still parts that float next to a body."""
    sizes = np.bincount(parts + 1)
    loose = (parts >= 0) & (sizes[parts + 1] <= _LARGEST_PIECE * bodies.sum())
    loose &= ~np.isin(parts, parts[by_plane])
    gaps, _ = quick_tree(centroids[bodies]).query(centroids[loose])
    near, far = parts[loose][gaps <= _FARTHEST_PIECE], parts[loose][gaps > 2 * _FARTHEST_PIECE]
    return np.isin(parts, np.setdiff1d(near, far))
