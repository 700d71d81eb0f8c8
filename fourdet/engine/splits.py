"""Finds what a scored split shares with the training split."""

import os
from collections.abc import Hashable
from typing import Any

from fourdet.datasets import NTU60, SHREC17, JoinedVideos, NvGesture, VideoDataset, VideoInfo


def shared_videos(trained: VideoDataset, scored: VideoDataset) -> list[str]:
    """The names of the scored videos that are also trained on. Parts of a file are distinct."""
    seen = {_identity(trained, info) for info in trained.videos}
    return [info.name for info in scored.videos if _identity(scored, info) in seen]


def _identity(dataset: VideoDataset, info: VideoInfo) -> Hashable:
    if info.path is None:
        return dataset.name, dataset.data_root, info.name
    return os.path.realpath(info.path), repr(info.part)


def groups_of(dataset: Any) -> list[int | str]:
    """The people, or other groups, that are known to be in a dataset."""
    groups = dict.fromkeys(info.group for info in getattr(dataset, 'videos', ()))
    return [group for group in groups if group is not None]


def shared_groups(trained_groups: list[Any], scored: VideoDataset) -> list[int | str]:
    """The scored groups that are also trained on, unless the benchmark's protocol says so."""
    source = scored.source if isinstance(scored, JoinedVideos) else scored
    cross_view = isinstance(source, NTU60) and source.protocol == 'cross-view'
    if cross_view or isinstance(source, SHREC17 | NvGesture):
        return []
    return [group for group in groups_of(scored) if group in trained_groups]
