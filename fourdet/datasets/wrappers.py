"""MMEngine's dataset wrappers, extended to pass on each clip's seed, video and group."""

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

# MMEngine refuses to join datasets whose metainfo differs, so we tell it to ignore these keys.
_OWN_METAINFO = (
    'dataset', 'split', 'protocol', 'classes', 'channels', 'reader', 'synthetic', 'constructed',
    'sources', 'scene',
)  # fmt: skip
_DENSE_LABELS = ('gt_frame_labels', 'gt_video_labels', 'gt_point_labels', 'gt_stored_labels')


def video_datasets(dataset: Any) -> list[VideoDataset]:
    """Return the datasets inside any wrappers, or the dataset itself if it is not wrapped."""
    if isinstance(dataset, DatasetWrapper):
        return [inner for part in dataset.parts for inner in video_datasets(part)]
    return [dataset] if isinstance(dataset, VideoDataset) else []


def groups_of(dataset: VideoDataset) -> list[int | str]:
    """List the groups, such as people, that a dataset's videos belong to."""
    groups = dict.fromkeys(info.group for info in dataset.videos)
    return [group for group in groups if group is not None]


def without_videos(dataset: Any, positions: Collection[int]) -> Any:
    """Return the dataset without the videos at these positions, or None if none would be left."""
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
    """Build a dataset and wrap it in a config, since MMEngine's wrappers reject our instances."""
    dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
    if getattr(dataset, 'clips_together', 1) > 1:
        raise FourdetError(
            f'{type(dataset).__name__} cannot be repeated, balanced or mixed, because its '
            'related clips must stay in one batch. To use other data too, pre-train on it '
            'afterwards with --load-from. For a longer epoch, raise '
            'train_dataloader.sampler.steps_per_epoch.'
        )
    return {'type': lambda: dataset}


class DatasetWrapper:
    """A mixin that gives MMEngine's wrappers the parts of ``VideoDataset`` that other code uses."""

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
        """Return the position in :attr:`videos` of the video that a clip comes from."""
        return self.dataset.video_of(self._get_ori_dataset_idx(index))

    def clips_of(self, position: int) -> Sequence[int]:
        """Return the indices of the clips of ``videos[position]``, repeats included."""
        return self._clips_by_video[position]

    @cached_property
    def _clips_by_video(self) -> list[list[int]]:
        clips: list[list[int]] = [[] for _ in self.videos]
        for index in range(len(self)):
            clips[self.video_of(index)].append(index)
        return clips

    def drop_videos(self, positions: Collection[int]) -> None:
        """Remove the videos at these positions. Call ``full_init`` afterwards to index the rest."""
        self.dataset = without_videos(self.dataset, positions)
        self._forget_index()

    def _forget_index(self) -> None:
        self._fully_initialized = False
        for cached in ('videos', '_clips_by_video'):
            vars(self).pop(cached, None)

    def get_cat_ids(self, idx: int) -> list[int]:
        """Return the classes in a clip."""
        return self.dataset.get_cat_ids(self._get_ori_dataset_idx(idx))

    def for_evaluation(self, pipeline: Sequence[Any]) -> Any:
        """Return the videos without repeats, with another pipeline and in test mode."""
        return self.dataset.for_evaluation(pipeline)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[SeededIndex.like(index, self._get_ori_dataset_idx(index))]


@DATASETS.register_module()
class RepeatDataset(DatasetWrapper, mmengine.dataset.RepeatDataset):
    """Repeats a dataset several times in each epoch, with new augmentation each time.

    Args:
        dataset: A config, or a built dataset.
        times: The number of repeats.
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
        oversample_thr: The threshold for a rare class. If a class's share f of the clips is below
            it, its clips appear √(threshold / f) times, rounded up.
        lazy_init: As in MMEngine.

    Example:
        >>> source = dict(type='NTU60')
        >>> dataset = dict(type='ClassBalancedDataset', oversample_thr=0.1, dataset=source)
    """

    def __init__(self, dataset: Any, oversample_thr: float, lazy_init: bool = False) -> None:
        super().__init__(_built(dataset), oversample_thr, lazy_init)


@DATASETS.register_module()
class ConcatDataset(DatasetWrapper, mmengine.dataset.ConcatDataset):
    """Joins several datasets. They may be of different types, each with its own pipeline.

    The pipelines must give clips of the same size and with the same channels, for which you can use
    ``SelectChannels``. Classes with the same name are merged. Datasets of different types never
    share a group, even if they both have a subject 1.

    Args:
        datasets: Configs, or built datasets.
        lazy_init: As in MMEngine.
        ignore_keys: Keys of the ``metainfo`` that may differ between the datasets. If it includes
            ``'classes'``, the first dataset's classes are used for all, and no label is changed.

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
                    f'In ConcatDataset, {self.parts[0].name} gives {kinds[0]}, but {part.name} '
                    f'gives {kinds[-1]}. All clips in a batch must have the same shape and '
                    "channels. To match the channels, put the same dict(type='SelectChannels', "
                    'names=[...]) before each PackClip.'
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
            raise FourdetError(
                f'Cannot evaluate {self.name} with one test pipeline, because the datasets are of '
                'different types.'
            )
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
                if field in sample:  # The ignored label, -1, indexes the last entry.
                    merged = torch.tensor([*labels, IGNORE_LABEL])[sample.get(field)]
                    sample.set_field(merged, field)
        return clip
