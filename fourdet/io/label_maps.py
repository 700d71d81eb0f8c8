"""Maps the label numbers that are stored with points to classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL

from .paging import Spool, in_blocks

_UNKNOWN = -2


@dataclass(frozen=True)
class LabelMap:
    """A list of classes, and the stored label numbers that belong to each.

    Attributes:
        classes: The class names.
        label_ids: For each class, its stored number, or a list of the numbers that it merges.
            Predictions are written with the first number.
        ignored: Stored numbers whose points are left out of training and scoring.
    """

    classes: Sequence[str]
    label_ids: Sequence[int | Sequence[int]]
    ignored: Sequence[int] = ()

    def __post_init__(self) -> None:
        merged = [id_ for ids in self.merged_ids for id_ in ids]
        if not len(set(self.classes)) == len(self.classes) == len(self.label_ids):
            raise FourdetError(
                'classes must be unique, and label_ids must have one entry for each class.'
            )
        if len(set(merged)) < len(merged) or not all(self.merged_ids):
            raise FourdetError(
                'In label_ids, each class needs at least one number that no other class has, got '
                f'{self.label_ids}.'
            )

    @property
    def merged_ids(self) -> list[list[int]]:
        """The list of stored numbers for each class."""
        return [np.atleast_1d(ids).tolist() for ids in self.label_ids]

    @property
    def written_ids(self) -> list[int]:
        """The number that predictions of each class are written with."""
        return [ids[0] for ids in self.merged_ids]

    @property
    def known_ids(self) -> set[int]:
        """Every stored number that belongs to a class or is ignored."""
        return {*self.ignored}.union(*self.merged_ids)

    def classes_of(self, stored: np.ndarray, ignore_unknown: bool = False) -> np.ndarray:
        """Convert ``[P]`` int16 stored numbers to ``[P]`` int16 class indices."""
        # A lookup table for every int16. Negative numbers index it from the end.
        table = np.full(2**16, IGNORE_LABEL if ignore_unknown else _UNKNOWN, np.int16)
        for label, ids in enumerate(self.merged_ids):
            table[np.array(ids).astype(np.int16)] = label
        table[np.array([IGNORE_LABEL, *self.ignored]).astype(np.int16)] = IGNORE_LABEL
        classes = Spool()
        for block in in_blocks(stored):
            if len(unknown := block[table[block] == _UNKNOWN]):
                raise ValueError(
                    f'a point has the label {unknown.min()}, which is in neither label_ids nor '
                    'ignore_labels'
                )
            classes.append(table[block])
        return classes.array()
