"""MMEngine's dataset wrappers, which here keep the clips' seeds, and their videos and groups."""

import copy
import dataclasses
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import mmengine.dataset
import torch

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL
from fourdet.registry import DATASETS

from .base import SeededIndex, VideoDataset
from .info import VideoInfo

# Datasets of different kinds differ in these, and MMEngine refuses any key that differs.
_OWN_METAINFO = (
    'dataset', 'split', 'protocol', 'classes', 'channels', 'reader', 'synthetic', 'constructed',
    'sources', 'scene',
)  # fmt: skip
_DENSE_LABELS = ('gt_frame_labels', 'gt_video_labels', 'gt_point_labels', 'gt_stored_labels')


def video_datasets(dataset: Any) -> list[VideoDataset]:
    """The dataset itself, or all that are inside its wrappers."""
    if isinstance(dataset, DatasetWrapper):
        return [inner for part in dataset.parts for inner in video_datasets(part)]
    return [dataset] if isinstance(dataset, VideoDataset) else []


def groups_of(dataset: VideoDataset) -> list[int | str]:
    """The people, or other groups, that are known to be in a dataset."""
    groups = dict.fromkeys(info.group for info in dataset.videos)
    return [group for group in groups if group is not None]


def without_videos(dataset: Any, positions: Collection[int]) -> Any:
    """The dataset without these positions of its ``videos``, or None if no video is left."""
    kept = [info for position, info in enumerate(dataset.videos) if position not in positions]
    if len(kept) in (0, len(dataset.videos)):
        return dataset if kept else None
    if isinstance(dataset, DatasetWrapper):
        smaller = copy.copy(dataset)
        smaller.drop_videos(positions)
    else:
        smaller = dataset.with_videos(kept)
    smaller.full_init()
    return smaller


def _built(dataset: Any) -> dict[str, Any]:
    """A config that gives this dataset. MMEngine's wrappers take no instance of ours."""
    dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
    if getattr(dataset, 'clips_together', 1) > 1:
        raise FourdetError(
            f'{type(dataset).__name__} cannot be repeated, balanced or mixed, since that would '
            'split its families of clips. To use other data too, pre-train on that afterwards with '
            '--load-from. For a longer epoch, raise train_dataloader.sampler.steps_per_epoch.'
        )
    return {'type': lambda: dataset}


class DatasetWrapper:
    """What the wrappers add to MMEngine's: the part of a ``VideoDataset`` that others read."""

    metainfo: Any
    _metainfo: Any
    dataset: Any
    _get_ori_dataset_idx: Any
    __len__: Any
    full_init: Any

    @property
    def parts(self) -> list[Any]:
        """The wrapped datasets."""
        return [self.dataset]

    @property
    def name(self) -> str:
        return self.metainfo['dataset']

    @property
    def classes(self) -> Sequence[str]:
        return self.metainfo['classes']

    @property
    def videos(self) -> list[VideoInfo]:
        return self.dataset.videos

    def video_of(self, index: int) -> int:
        """The position in :attr:`videos` of the clip's video."""
        return self.dataset.video_of(self._get_ori_dataset_idx(index))

    def clips_of(self, position: int) -> Sequence[int]:
        """The indices of the clips of ``videos[position]``, repeats included."""
        return self._clips_by_video[position]

    @cached_property
    def _clips_by_video(self) -> list[list[int]]:
        clips: list[list[int]] = [[] for _ in self.videos]
        for index in range(len(self)):
            clips[self.video_of(index)].append(index)
        return clips

    def drop_videos(self, positions: Collection[int]) -> None:
        """Wrap the datasets without these positions of :attr:`videos`, to be indexed anew."""
        self.dataset = without_videos(self.dataset, positions)
        self._forget_index()

    def _forget_index(self) -> None:
        self._fully_initialized = False
        for cached in ('videos', '_clips_by_video'):
            vars(self).pop(cached, None)

    def get_cat_ids(self, idx: int) -> list[int]:
        """The classes in a clip."""
        return self.dataset.get_cat_ids(self._get_ori_dataset_idx(idx))

    def for_evaluation(self, pipeline: Sequence[Any]) -> Any:
        """The same videos, once each, through another pipeline in test mode."""
        return self.dataset.for_evaluation(pipeline)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[SeededIndex.like(index, self._get_ori_dataset_idx(index))]


@DATASETS.register_module()
class RepeatDataset(DatasetWrapper, mmengine.dataset.RepeatDataset):
    """A dataset several times in an epoch. Each repeat of a clip is augmented afresh.

    Args:
        dataset: A config, or a built dataset.
        times: How often.
        lazy_init: As in MMEngine.

    Example:
        >>> dataset = dict(type='RepeatDataset', times=10, dataset=dict(type='MSRAction3D'))
    """

    def __init__(self, dataset: Any, times: int, lazy_init: bool = False) -> None:
        super().__init__(_built(dataset), times, lazy_init)


@DATASETS.register_module()
class ClassBalancedDataset(DatasetWrapper, mmengine.dataset.ClassBalancedDataset):
    """Repeats the clips of rare classes (Gupta et al., 2019).

    Args:
        dataset: A config, or a built dataset.
        oversample_thr: A class in a smaller share f of the clips has them √(thr / f) times,
            rounded up.
        lazy_init: As in MMEngine.

    Example:
        >>> source = dict(type='NTU60')
        >>> dataset = dict(type='ClassBalancedDataset', oversample_thr=0.1, dataset=source)
    """

    def __init__(self, dataset: Any, oversample_thr: float, lazy_init: bool = False) -> None:
        super().__init__(_built(dataset), oversample_thr, lazy_init)


@DATASETS.register_module()
class ConcatDataset(DatasetWrapper, mmengine.dataset.ConcatDataset):
    """Several datasets as one. They may be of different kinds, each with its own pipeline.

    The pipelines must give clips of one size, with the same channels: see ``SelectChannels``.
    Classes are merged by name. Where kinds differ, a group of one is no group of another.

    Args:
        datasets: Configs, or built datasets.
        lazy_init: As in MMEngine.
        ignore_keys: Keys of the ``metainfo`` that may differ. With ``'classes'``, the first
            dataset's classes hold for all, and no label is changed.

    Example:
        >>> msr, radar = dict(type='MSRAction3D'), dict(type='MHomeGes')
        >>> dataset = dict(type='ConcatDataset', datasets=[msr, radar])
    """

    def __init__(
        self,
        datasets: Sequence[Any],
        lazy_init: bool = False,
        ignore_keys: str | Sequence[str] | None = None,
    ) -> None:
        ignored = [ignore_keys] if isinstance(ignore_keys, str) else list(ignore_keys or ())
        super().__init__(list(map(_built, datasets)), lazy_init, [*ignored, *_OWN_METAINFO])
        self._has_videos = all(map(video_datasets, self.datasets))
        self._labels: list[list[int] | None] = [None] * len(self.datasets)
        if not self._has_videos:
            return
        self._metainfo = {**self._metainfo, **self._describe_mixture()}
        if 'classes' not in ignored:
            classes = list(dict.fromkeys(name for part in self.parts for name in part.classes))
            self._metainfo['classes'] = classes
            self._labels = [list(map(classes.index, part.classes)) or None for part in self.parts]
        if not lazy_init:
            self._require_alike_clips()

    @property
    def parts(self) -> list[Any]:
        return self.datasets

    def drop_videos(self, positions: Collection[int]) -> None:
        parts, first = [], 0
        for part in self.parts:
            parts.append(without_videos(part, {position - first for position in positions}))
            first += len(part.videos)
        self._labels = [x for x, part in zip(self._labels, parts, strict=True) if part is not None]
        self.datasets = [part for part in parts if part is not None]
        self._forget_index()

    def _describe_mixture(self) -> dict[str, Any]:
        inner = video_datasets(self)
        return {
            'dataset': ' + '.join(dict.fromkeys(dataset.name for dataset in inner)),
            'synthetic': any(dataset.synthetic for dataset in inner),
            'constructed': any(dataset.constructed for dataset in inner),
            'sources': [{**dataset.metainfo, 'groups': groups_of(dataset)} for dataset in inner],
        }

    def _require_alike_clips(self) -> None:
        kinds = []
        for part in self.parts:
            clip = part[SeededIndex(0, seed=(0,))]
            frames, points, _ = clip['points'].shape
            channels = list(clip['data_samples'].get('channels', ()))
            views = 1 + len(clip.get('other_views', ()))
            kinds.append(f'{frames} frames of {points} points, {views=} and {channels=}')
            if kinds[-1] != kinds[0]:
                raise FourdetError(
                    f'In ConcatDataset, {self.parts[0].name} gives {kinds[0]}, and {part.name} '
                    f'gives {kinds[-1]}. A batch needs clips that are alike. For channels, put '
                    "the same dict(type='SelectChannels', names=[...]) before each PackClip."
                )

    @cached_property
    def videos(self) -> list[VideoInfo]:  # type: ignore[override]
        names = [info.name for part in self.parts for info in part.videos]
        names_clash = len(set(names)) < len(names)
        kinds_differ = len({part.name for part in self.parts}) > 1
        videos = []
        for number, (part, labels) in enumerate(zip(self.parts, self._labels, strict=True)):
            for info in part.videos:
                changes: dict[str, Any] = {}
                if names_clash:
                    changes['name'] = f'{number}/{info.name}'
                if kinds_differ and info.group is not None:
                    changes['group'] = f'{part.name}/{info.group}'
                if labels and info.label is not None:
                    changes['label'] = labels[info.label]
                videos.append(dataclasses.replace(info, **changes))
        return videos

    def video_of(self, index: int) -> int:
        number, inner = self._get_ori_dataset_idx(index)
        before = sum(len(part.videos) for part in self.parts[:number])
        return before + self.parts[number].video_of(inner)

    def get_cat_ids(self, idx: int) -> list[int]:
        number, inner = self._get_ori_dataset_idx(idx)
        own, labels = self.parts[number].get_cat_ids(inner), self._labels[number]
        return [labels[label] for label in own] if labels else own

    def for_evaluation(self, pipeline: Sequence[Any]) -> 'ConcatDataset':
        if len({dataset.name for dataset in video_datasets(self)}) > 1:
            raise FourdetError(f'One test pipeline cannot serve the datasets {self.name}.')
        return ConcatDataset([part.for_evaluation(pipeline) for part in self.parts])

    def __getitem__(self, index: int) -> Any:
        number, inner = self._get_ori_dataset_idx(index)
        clip = self.parts[number][SeededIndex.like(index, inner)]
        if self._has_videos:
            sample, info = clip['data_samples'], self.videos[self.video_of(index)]
            sample.set_metainfo({'video': info.name, 'group': info.group})
            if info.label is not None:
                sample.gt_label = info.label
            for field in _DENSE_LABELS if (labels := self._labels[number]) else ():
                if field in sample:  # -1 picks the last entry, and so stays ignored.
                    merged = torch.tensor([*labels, IGNORE_LABEL])[sample.get(field)]
                    sample.set_field(merged, field)
        return clip
