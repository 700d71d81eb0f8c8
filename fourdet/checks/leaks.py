"""Finds what a scored split shares with the training split."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fourdet.datasets import VideoDataset, VideoInfo


def shared_videos(trained: 'VideoDataset', scored: 'VideoDataset') -> list[str]:
    """The names of the scored videos that are also trained on. Parts of a file are distinct."""
    seen = {_source(trained, info) for info in trained.videos}
    return [info.name for info in scored.videos if _source(scored, info) in seen]


def _source(dataset: 'VideoDataset', info: 'VideoInfo') -> Hashable:
    if info.path is None:
        return dataset.name, dataset.data_root, info.name
    return os.path.realpath(info.path), repr(info.part)


def groups_of(dataset: 'VideoDataset') -> list[int | str]:
    """The people, or other groups, that are known to be in a dataset."""
    groups = dict.fromkeys(info.group for info in dataset.videos)
    return [group for group in groups if group is not None]


def shared_groups(trained_groups: Sequence[Any], scored: 'VideoDataset') -> list[int | str]:
    """The scored groups that are also trained on, unless the benchmark's protocol says so."""
    if getattr(scored, 'splits_share_groups', False):
        return []
    return [group for group in groups_of(scored) if group in trained_groups]


def sources_of(metainfo: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The ``metainfo`` of each dataset of a mixture, or else the one."""
    sources = metainfo.get('sources')
    if not isinstance(sources, list):
        return [metainfo]
    return [source for source in sources if isinstance(source, Mapping)]
