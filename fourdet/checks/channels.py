"""Matches the channels of some data with a model's, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from fourdet.io.columns import column_name
from fourdet.transforms import Pipeline


def match_channels(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """For each wanted channel, its place among the given ones, or None.

    Where both have equally many, those whose names do not match are paired in their order.
    """
    places = {column_name(name): place for place, name in enumerate(given)}
    matches = [places.pop(column_name(name), None) for name in wanted]
    if len(wanted) != len(given):
        return matches
    unused = (place for place in range(len(given)) if place not in matches)
    return [next(unused) if place is None else place for place in matches]


def model_channels(read: Sequence[str], pipeline: Sequence[Any] | None) -> list[str]:
    """The names of the channels that come out of steps or their configs, if these go in."""
    return Pipeline.describe(pipeline).channels(read)


def read_channels(metainfo: Mapping[str, Any] | None) -> list[str]:
    """The names of a dataset's channels, by its ``metainfo``."""
    metainfo = metainfo or {}
    return list((metainfo.get('reader') or metainfo).get('channels') or ())
