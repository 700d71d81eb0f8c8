"""One frame's points, each with its subject's track or with the reason for dropping it."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from .background import Background
from .cells import (
    TOUCHING,
    Cells,
    cell_keys,
    components,
    group_by_cell,
    is_solid,
    neighbour_graph,
    quick_tree,
)
from .tracks import Tracks

# A cluster is uncovered background unless this share of it is known to be no part of the room.
LEAST_EVIDENCE = 0.25
# A point is flying if this neighbour is so many times further than is usual on its subject.
_NEIGHBOUR, _FLYING_DISTANCE = 4, 2.5
_SPACING_SAMPLE, _ENOUGH_TO_COMPARE = 64, 4000


class Dropped(IntEnum):
    """The labels of the points that belong to no subject.

    Args:
        value: A label below 0.

    Attributes:
        INVALID: No measurement: not finite, or at the sensor itself, as a depth of 0 is.
        FLYING: On no surface.
        PLANE: On the floor, a wall or another large plane.
        BACKGROUND: On anything else that is no subject.

    Example:
        >>> labels = SceneTracker().push(np.full((2, 3), np.nan), 0.0)
        >>> Dropped(labels[0]).name
        'INVALID'
    """

    INVALID = -1
    FLYING = -2
    PLANE = -3
    BACKGROUND = -4


class Loose(NamedTuple):
    """The points of a frame that are no part of the room.

    Attributes:
        rows: ``[n]`` their rows in the frame.
        cells: The ``[m]`` cells that hold them.
        members: ``[n]`` each point's place among those.
        solid: ``[m]`` which cells lie on a surface. The remaining fields are of those ``k`` cells.
        centroids: ``[k, 3]``.
        clusters: ``[k]`` the numbers of their connected groups.
        known: ``[k]`` a key frame showed a subject there.
        evidence: ``[k]`` a key frame showed a subject or free space there.
    """

    rows: np.ndarray
    cells: Cells
    members: np.ndarray
    solid: np.ndarray
    centroids: np.ndarray
    clusters: np.ndarray
    known: np.ndarray
    evidence: np.ndarray


def split_off_room(
    points: np.ndarray, valid: np.ndarray, room: Background
) -> tuple[np.ndarray, np.ndarray, Loose | None]:
    """Label the room among ``[n, 3]`` points, of which the ``[n]`` valid ones count.

    Returns:
        The ``[n]`` labels, each point's ``[n]`` place among the room's cells, and any other points.
    """
    keys = cell_keys(points)
    places = room.index.find(keys)
    reasons = np.select(
        [room.is_plane, room.is_room], [Dropped.PLANE, Dropped.BACKGROUND], Dropped.FLYING
    )
    labels = reasons.astype(np.int32).take(places)
    rows = np.flatnonzero((labels == int(Dropped.FLYING)) & valid)
    on_plane = room.on_planes(_take(points, rows), places[rows])
    labels[rows[on_plane]] = Dropped.PLANE
    if not len(rows := rows[~on_plane]):
        return labels, places, None
    cells, members = group_by_cell(keys[rows], _take(points, rows))
    solid, clusters = _cluster(cells, room)
    centroids = cells.centroids[solid]
    known = room.is_subject[room.index.find(cells.keys[solid])]
    evidence = known | room.was_free(centroids)
    return labels, places, Loose(rows, cells, members, solid, centroids, clusters, known, evidence)


def label_points(
    points: np.ndarray,
    valid: np.ndarray,
    room: Background,
    tracks: Tracks,
    time: float,
    only_known: bool,
) -> tuple[np.ndarray, int]:
    """The ``[n]`` labels of ``[n, 3]`` points, and the size of the largest untracked motion.

    Args:
        valid: ``[n]`` the points that count.
        only_known: Start tracks only for subjects that the background's key frames showed.
    """
    labels, places, loose = split_off_room(points, valid, room)
    if loose is None:
        return labels, 0
    rows, cells, members, solid, centroids, clusters, known, evidence = loose
    at = partial(_take, points)
    moving = (np.bincount(clusters, evidence) / np.bincount(clusters))[clusters] >= LEAST_EVIDENCE
    founders, owners = known if only_known else evidence, np.full(len(centroids), -1)
    owners[moving] = tracks.assign(centroids[moving], clusters[moving], founders[moving], time)
    untracked = int(np.bincount(clusters[evidence & (owners < 0)]).max(initial=0))
    of_cells = np.full(len(solid), Dropped.FLYING, np.int32)
    of_cells[solid] = np.where(owners >= 0, owners, Dropped.BACKGROUND)
    labels[rows] = of_cells[members]
    centroids, owners = centroids[owners >= 0], owners[owners >= 0]
    if not len(owners):
        return labels, untracked

    # A subject's rim lies in cells with few points, and its soles in cells of the floor.
    low = np.flatnonzero(room.planes_beside(centroids).take(places) & valid)
    soles = low[~room.on_planes(at(low), places[low])]
    rim = np.concatenate([rows[~solid[members]], soles])
    gaps, nearest = quick_tree(centroids).query(at(rim), distance_upper_bound=TOUCHING)
    labels[rim[np.isfinite(gaps)]] = owners[nearest[np.isfinite(gaps)]]

    rows = np.concatenate([rows, soles])
    is_doubtful = np.append(cells.counts[members] <= _NEIGHBOUR, np.ones(len(soles), bool))
    for track in np.unique(owners):
        own = labels[rows] == track
        doubtful, compared = rows[own & is_doubtful], rows[own]
        compared = compared[:: max(len(compared) // _ENOUGH_TO_COMPARE, 1)]
        labels[doubtful[_is_flying(at(doubtful), at(compared))]] = Dropped.FLYING
    return labels, untracked


def _take(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``points[rows]``, but quicker for points that are stored axis by axis."""
    return points.T.take(rows, axis=1).T


def _cluster(cells: Cells, room: Background) -> tuple[np.ndarray, np.ndarray]:
    """``[m]`` which cells lie on surfaces, and the numbers of those cells' connected groups."""
    counted = cells.counts > (1 if room.is_dense else 0)
    counts, graph = cells.counts[counted], neighbour_graph(cells.centroids[counted])
    on_surface = is_solid(counts, graph @ counts, room.least_support)
    solid = counted.copy()
    solid[counted] = on_surface
    return solid, components(graph, on_surface)[on_surface]


def _is_flying(points: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Which of ``[k, 3]`` points are far from the ``[n, 3]`` points of their subject."""
    tree, rank = quick_tree(subject), [_NEIGHBOUR + 1]
    sample = subject[np.linspace(0, len(subject) - 1, _SPACING_SAMPLE).astype(int)]
    limit = _FLYING_DISTANCE * np.median(tree.query(sample, rank)[0])
    if not 0 < limit < np.inf:
        return np.zeros(len(points), bool)
    return np.isinf(tree.query(points, rank, distance_upper_bound=limit)[0][:, 0])
