"""Matches the channels of a dataset or recording with those of a model, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from fourdet.io.columns import column_name


def match_channels(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Return the index of each wanted channel among the given ones, or None if it is missing.

    If both lists have the same length, the channels whose names do not match are paired in order.
    """
    indices = {column_name(name): index for index, name in enumerate(given)}
    matches = [indices.pop(column_name(name), None) for name in wanted]
    if len(wanted) != len(given):
        return matches
    unused = (index for index in range(len(given)) if index not in matches)
    return [next(unused) if index is None else index for index in matches]


def read_channels(metainfo: Mapping[str, Any] | None) -> list[str]:
    """Return the names of a dataset's channels from its ``metainfo``."""
    metainfo = metainfo or {}
    return list((metainfo.get('reader') or metainfo).get('channels') or ())
