"""What a few key frames say of each cell: that it holds the room, or a subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .bodies import find_bodies, limb_length
from .cells import (
    CellIndex,
    Cells,
    View,
    cell_keys,
    dilate,
    group_by_cell,
    is_solid,
    least_support,
    neighbour_graph,
    quick_tree,
)
from .motion import RangeImages, find_moved
from .planes import find_planes

KEY_FRAMES = 24
"""The frames that a stream remembers, and that a recording's room is first learned from."""

_NOISE_SAMPLE = 8192
# A cell with few points is a sparse surface, and not a stray point, in this share of the frames.
_LEAST_PRESENCE = 0.25
# A cloud is dense if a smaller share of its points is alone in a cell.
_MOST_LONE_POINTS = 0.04
_REACH_OF_FEET = 1.75


class KeyFrame(NamedTuple):
    """What is kept of a frame: its cells, and ``[n, 3]`` of its points."""

    cells: Cells
    sample: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> 'KeyFrame':
        """From ``[n, 3]`` valid points."""
        rows = np.random.default_rng(0).integers(len(points), size=_NOISE_SAMPLE)
        return cls(group_by_cell(cell_keys(points), points)[0], points[rows])


class Background:
    """The cells that key frames saw. Each ``[m + 1]`` mask ends with the value of all others.

    Args:
        frames: At least one key frame.
        is_empty: The frames show no subject, so that whatever they lack is one.

    Attributes:
        is_room: The cell holds something that is no subject.
        is_plane: That is a floor, a wall or another large plane.
        is_subject: The cell held a subject.
        still_things: ``[k, 3]`` the cells of the room's surfaces, without the planes.
        rare_motion: ``[frames]`` the subjects' moved cells, each shared among the frames with it.
        is_dense: Cells are so full that one with a single point is no surface.
        least_support: The fewest points around a cell of a real surface.
    """

    def __init__(self, frames: Sequence[KeyFrame], is_empty: bool = False) -> None:
        last = frames[-1].cells.counts
        self.is_dense = bool((last == 1).sum() < _MOST_LONE_POINTS * last.sum())
        cells, counts = _tabulate([frame.cells for frame in frames], self.is_dense)
        self.index = CellIndex(cells)
        graph = neighbour_graph(cells.centroids)
        support = graph @ counts
        self.least_support = least_support(counts[:, -1], support[:, -1])
        solid = is_solid(counts, support, self.least_support)
        sample = frames[-1].sample
        view = View.of(sample)
        self._images = RangeImages(cells.centroids, solid, view)
        moved = np.zeros(len(counts), bool)
        if not is_empty:
            moved = find_moved(cells.centroids, support, solid, self._images)
        is_surface = solid.any(axis=1)
        is_lasting = (counts > 0).sum(axis=1) >= max(
            min(len(frames), 2), _LEAST_PRESENCE * len(frames)
        )

        still = is_lasting & ~moved
        limb = limb_length(cells.centroids, graph, solid, moved)
        places = self.index.find(cell_keys(sample))
        self._planes = [
            (plane, plane.thickness(sample, places))
            for plane in find_planes(cells, graph, still, moved, view, limb)
        ]
        on_plane = np.zeros(len(counts), bool)
        for plane, thickness in self._planes:
            errors = plane.errors(cells.centroids, np.arange(len(counts)))
            on_plane |= np.abs(errors) < max(thickness, 0.5)

        upright = [plane.normal for plane, _ in self._planes if plane.may_be_floor]
        subject = find_bodies(cells.centroids, graph, solid, moved, on_plane, view, upright)
        surfaces = (is_surface & ~subject & ~moved) | on_plane
        fringe = (dilate(graph, surfaces) | is_lasting) & ~dilate(graph, subject)
        self.is_room = np.append(surfaces | fringe, False)
        self.is_plane, self.is_subject = np.append(on_plane, False), np.append(subject, False)
        self.still_things = cells.centroids[surfaces & ~on_plane]
        seen = solid[moved & subject]
        self.rare_motion = (seen / seen.sum(axis=1, keepdims=True)).sum(axis=0)
        self._plane_cells = np.flatnonzero(on_plane)
        self._plane_tree = quick_tree(cells.centroids[on_plane])

    def was_free(self, centroids: np.ndarray) -> np.ndarray:
        """Which of ``[n, 3]`` places the sensor saw through: what is there now has moved there."""
        return self._images.seen_through(centroids).sum(axis=1) > 0

    def on_planes(self, points: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Which of ``[n, 3]`` points, in these cells, are a plane's to within its noise."""
        found = np.zeros(len(points), bool)
        for plane, thickness in self._planes:
            near = np.flatnonzero(plane.is_near(points, thickness))
            errors = plane.errors(points[near], places[near])
            found[near[(errors < thickness) & (errors > -1 - thickness)]] = True
        return found

    def planes_beside(self, centroids: np.ndarray) -> np.ndarray:
        """``[m + 1]`` the floor cells that may hold the feet of the subject in these cells."""
        beside = np.zeros(len(self.is_room), bool)
        pairs = quick_tree(centroids).sparse_distance_matrix(
            self._plane_tree, _REACH_OF_FEET, output_type='ndarray'
        )
        beside[self._plane_cells[pairs['j']]] = True
        return beside


def _tabulate(frames: Sequence[Cells], is_dense: bool) -> tuple[Cells, np.ndarray]:
    """The cells of all frames, and their ``[m, frames]`` numbers of points."""
    keys, counts, centroids = map(np.concatenate, zip(*frames, strict=True))
    cells, places = group_by_cell(keys, centroids, counts)
    table = np.zeros((len(cells.keys), len(frames)), np.float32)
    table[places, np.repeat(np.arange(len(frames)), [len(f.keys) for f in frames])] = counts
    kept = np.ones(len(table), bool)
    if is_dense:  # Stray points would be most of the cells.
        kept = (table.max(axis=1) > 1) | (cells.counts >= _LEAST_PRESENCE * len(frames))
    return Cells(*(field[kept] for field in cells)), table[kept]
