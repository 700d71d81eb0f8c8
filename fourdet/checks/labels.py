"""Checks that labels, lists of classes and model outputs are valid."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL


def require_labels(
    labels: Any,
    count: int,
    owner: str,
    limit: str = 'model.head.num_classes',
    may_ignore: bool = True,
) -> None:
    """Raise an error if any label is outside the range of ``count`` classes.

    Args:
        labels: A label, or an array of labels of any shape.
        count: The number of classes.
        owner: The name of whatever has the labels, for the message.
        limit: The name of the setting that ``count`` comes from, for the message.
        may_ignore: Whether ``IGNORE_LABEL`` is allowed.
    """
    labels = np.asarray(labels)
    wrong = labels[(labels < (IGNORE_LABEL if may_ignore else 0)) | (labels >= count)]
    if len(wrong):
        raise FourdetError(
            f'{owner} has the label {wrong[0]}, and {limit}={count} allows 0 to {count - 1}.'
        )


def require_finite(is_finite: bool, videos: Sequence[Any] = ()) -> None:
    """Raise an error if a model's output is not finite, since argmax would still give a class.

    Args:
        is_finite: Whether the output is finite.
        videos: The names of the videos in the batch, for the message.
    """
    if not is_finite:
        names = ', '.join(sorted({str(video) for video in videos if video is not None}))
        raise FourdetError(
            f"The model's output is not finite{f' for one of {names}' if names else ''}. Check "
            'the input for extreme values, and remove those points with --bounds.'
        )


def class_difference(first: Sequence[Any] | None, second: Sequence[Any] | None) -> str | None:
    """Describe the first difference between two lists of classes.

    Returns:
        A phrase for an error message, or None if the lists are equal or either is unknown.
    """
    if not first or not second:
        return None
    for label, (one, other) in enumerate(zip_longest(first, second)):
        if one != other:
            return f'label {label} is {one!r} in the first list and {other!r} in the second'
    return None
