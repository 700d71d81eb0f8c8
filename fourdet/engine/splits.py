"""Finds what a scored split shares with the training split."""

import os
from collections.abc import Hashable
from typing import Any

from fourdet.datasets import VideoDataset, VideoInfo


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
    if getattr(scored, 'splits_share_groups', False):
        return []
    return [group for group in groups_of(scored) if group in trained_groups]
