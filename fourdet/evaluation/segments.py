"""Label sequences as segments, the maximal runs of one label."""

import numpy as np


def segments_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The label, start and exclusive end of each segment of ``[T]`` labels."""
    starts = np.flatnonzero(np.diff(labels, prepend=labels[0] - 1))
    return labels[starts], starts, np.append(starts[1:], len(labels))


def stitch(frames: list[np.ndarray], scores: list[np.ndarray], length: int) -> np.ndarray:
    """A video's ``[length, classes]`` mean scores, from its clips' ``[T]`` frames and scores.

    A frame in no clip takes the nearest one's.
    """
    known, places, counts = np.unique(
        np.concatenate(frames), return_inverse=True, return_counts=True
    )
    sums = np.zeros((len(known), scores[0].shape[1]))
    np.add.at(sums, places, np.concatenate(scores))
    nearest = np.searchsorted((known[:-1] + known[1:]) / 2, np.arange(length))
    return (sums / counts[:, None])[nearest]


def edit_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    """100 × (1 - Levenshtein distance of the segments' labels / the larger number of segments)."""
    wanted, found = segments_of(truth)[0], segments_of(predicted)[0]
    steps = np.arange(len(wanted) + 1)
    row = steps
    for label in found:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (wanted != label)))
        row = np.minimum.accumulate(row - steps) + steps  # Insertions, all at once.
    return 100 * (1 - int(row[-1]) / max(len(wanted), len(found)))


def match_segments(
    truth: np.ndarray, predicted: np.ndarray, overlap: float, published: bool = False
) -> tuple[int, int, int]:
    """True positives, false positives and false negatives among the segments.

    A predicted segment claims the true one of its label that it overlaps most, if their IoU is at
    least ``overlap`` and no earlier one has claimed it.

    Args:
        published: End the last segments one frame early, as HOI4D's evaluation code does.
    """
    (labels, starts, ends), found = segments_of(truth), segments_of(predicted)
    ends[-1] -= published
    found[2][-1] -= published
    claimed = set()
    for label, start, end in zip(*found, strict=True):
        shared = np.minimum(end, ends) - np.maximum(start, starts)
        spanned = np.maximum(end, ends) - np.minimum(start, starts)
        iou = (labels == label) * shared / np.maximum(spanned, 1)
        if iou.max() >= overlap:
            claimed.add(iou.argmax())
    return len(claimed), len(found[0]) - len(claimed), len(labels) - len(claimed)
