"""Stops a set-up that would give wrong numbers, before its first step."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np
from mmengine.hooks import Hook

from fourdet.datasets import SeededIndex, VideoDataset
from fourdet.errors import FourdetError
from fourdet.models.supervised import SupervisedModel
from fourdet.registry import DATASETS, HOOKS, build_part, registered_types

from ..radius import radius_fault
from ..splits import groups_of, shared_groups, shared_videos

_SAMPLED_CLIPS = 8


def class_difference(first: Sequence[Any] | None, second: Sequence[Any] | None) -> str | None:
    """Where two lists of classes first differ, if both are known."""
    if not first or not second:
        return None
    for label, (one, other) in enumerate(zip_longest(first, second)):
        if one != other:
            return f'label {label} is {one!r} in the first and {other!r} in the second'
    return None


@HOOKS.register_module()
class SetupCheckHook(Hook):
    """Checks the labels, the class lists, the splits and the radius against the data.

    Args:
        allow_shared_groups: Let a person be in the training split and in a scored one.
    """

    priority = 'HIGH'

    def __init__(self, allow_shared_groups: bool = False) -> None:
        self.allow_shared_groups = allow_shared_groups
        self._loaded: dict[str, Any] = {}

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        self._loaded = checkpoint['meta']

    def before_train(self, runner: Any) -> None:
        trained = runner.train_dataloader.dataset
        # Probes fit to one part of a split and score another, whatever pre-training saw.
        if isinstance(runner.bare_model, SupervisedModel):
            if runner.iter:
                _require_classes(self._loaded.get('classes'), 'The checkpoint', trained, 'train')
            _check_labels(runner, trained, 'train')
            for name, scored in _scored_datasets(runner).items():
                _require_classes(_classes(trained), 'train_dataloader', scored, name)
                _check_labels(runner, scored, name)
                self._check_apart(trained, scored, name)
        self._loaded = {}  # From here on the model is this run's.
        _check_radius(runner, trained)

    def before_test(self, runner: Any) -> None:
        scored = runner.test_dataloader.dataset
        if isinstance(runner.bare_model, SupervisedModel):
            _require_classes(self._loaded.get('classes'), 'The checkpoint', scored, 'test')
            _check_labels(runner, scored, 'test')
            self._warn_of_seen_groups(runner, scored)
        _check_radius(runner, scored)

    def _check_apart(self, trained: Any, scored: Any, name: str) -> None:
        if not (isinstance(trained, VideoDataset) and isinstance(scored, VideoDataset)):
            return
        both = f'in both train_dataloader and {name}_dataloader'
        if videos := shared_videos(trained, scored):
            raise FourdetError(
                f'{len(videos):,} videos are {both}, such as {videos[0]}, so the scores would be '
                "too high. Check each dataset's split and groups."
            )
        if trained.name != scored.name or self.allow_shared_groups:
            return
        if groups := shared_groups(groups_of(trained), scored):
            raise FourdetError(
                f'The groups {groups[:10]} are {both}, so the scores would not hold for new '
                'people. If that is meant, give --cfg-options '
                'default_hooks.setup_check.allow_shared_groups=True.'
            )

    def _warn_of_seen_groups(self, runner: Any, scored: Any) -> None:
        # Only a warning, since scoring the training split is a fair thing to ask for.
        seen, source = self._loaded.get('groups') or [], self._loaded.get('dataset_meta') or {}
        if self.allow_shared_groups or not isinstance(scored, VideoDataset):
            return
        same_data = source.get('dataset') == scored.name
        if same_data and (groups := shared_groups(seen, scored)):
            runner.logger.warning(
                f'The checkpoint was trained on the groups {groups[:10]}, which are scored here.'
            )


def _classes(dataset: Any) -> Sequence[Any] | None:
    return getattr(dataset, 'metainfo', {}).get('classes')


def _scored_datasets(runner: Any) -> dict[str, Any]:
    """The validation set, and the test set's list of videos, of which none is read."""
    scored = {} if runner.val_loop is None else {'val': runner.val_dataloader.dataset}
    cfg = (runner.cfg.get('test_dataloader') or {}).get('dataset') or {}
    kind = registered_types(DATASETS).get(cfg.get('type', ''), object)
    if issubclass(kind, VideoDataset) and not runner.cfg.get('validation'):
        with suppress(FourdetError):  # Training does not need the test files to be there.
            scored['test'] = build_part(DATASETS, {**cfg, 'lazy_init': True})
    return scored


def _require_classes(known: Sequence[Any] | None, source: str, dataset: Any, name: str) -> None:
    if difference := class_difference(known, _classes(dataset)):
        raise FourdetError(
            f'{source} and {name}_dataloader have different classes: {difference}. Use the same '
            'classes in the same order; `train --load-from` starts on new ones.'
        )


def _check_labels(runner: Any, dataset: Any, name: str) -> None:
    count = runner.cfg.get('model', {}).get('head', {}).get('num_classes')
    if count is None or not isinstance(dataset, VideoDataset):
        return
    allowed = f'model.head.num_classes={count} allows 0 to {count - 1}'
    if runner.bare_model.label_field != 'gt_label':
        if len(dataset.classes) > count:
            raise FourdetError(
                f'{name}_dataloader has {len(dataset.classes)} classes, and {allowed}.'
            )
        return
    for info in dataset.videos:
        if info.label is not None and not 0 <= info.label < count:
            raise FourdetError(
                f'Video {info.name} of {name}_dataloader has the label {info.label}, and {allowed}.'
            )


def _check_radius(runner: Any, dataset: Any) -> None:
    embedder = runner.cfg.get('model', {}).get('embedder', {})
    radius = embedder.get('radius')
    if runner.rank or not isinstance(radius, int | float) or not isinstance(dataset, VideoDataset):
        return
    frames = []
    for place in np.linspace(0, len(dataset) - 1, min(_SAMPLED_CLIPS, len(dataset)), dtype=int):
        index = SeededIndex(place)
        index.seed = (int(place),)
        points = np.asarray(dataset[index]['points'])
        frames += [points[0], points[len(points) // 2]]
    if fault := radius_fault(frames, radius, embedder.get('num_neighbors', 32)):
        runner.logger.warning(
            f'At model.embedder.radius={radius}, {fault[0]}. About {fault[1]} suits these points; '
            "or change the unit in the pipeline's NormalizePoints."
        )
