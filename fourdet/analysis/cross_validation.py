"""A classifier's score for each person or other group, from models that never saw that group."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dist import broadcast_object_list
from mmengine.registry import init_default_scope

from fourdet.config.datasets import dataset_configs, first_dataset
from fourdet.config.loading import require_keys
from fourdet.datasets.wrappers import groups_of
from fourdet.engine import Runner
from fourdet.engine.hooks.console import say_little
from fourdet.errors import FourdetError
from fourdet.evaluation.splits import leaks_in
from fourdet.evaluation.videos import VideoMetric, percent
from fourdet.io.listing import natural_key
from fourdet.labels import NO_ACTION
from fourdet.registry import DATASETS, MODELS, build_part, registered_types
from fourdet.runtime.tasks import find_task

# A label is suspect if the model finds another class so many times as probable.
_SUSPECT_ODDS = 5


class _Predictions(VideoMetric):
    """Keeps a row for each video, and logs nothing."""

    default_prefix, field = 'predictions', 'pred_score'
    rows: Sequence[dict[str, Any]] = ()

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        videos = self.by_video(results)
        scores = videos['vector'] / videos['vector'].sum(axis=1, keepdims=True)
        columns = (videos[key].tolist() for key in ('video', 'group', 'gt_label'))
        self.rows = [
            {
                'video': name,
                'group': group,
                'class': self.class_name(label),
                'score': float(own[label]),
                'pred_class': self.class_name(int(own.argmax())),
                'pred_score': float(own.max()),
            }
            for name, group, label, own in zip(*columns, scores, strict=True)
        ]
        return {}


def cross_validate(cfg: Config, folds: int = 5, split: str = 'all') -> dict[str, Any]:
    """Deal the groups into folds, and score each fold with a model trained on the others.

    Args:
        cfg: A classifier's recipe. Each fold trains in a folder of its work directory.
        folds: With at least as many as there are groups, each group is left out alone.
        split: The videos to use. ``'train'`` leaves the test split untouched.

    Returns:
        What :func:`summarize` gives, with the ``split``, the groups of the ``folds``, and any
        ``leaks/`` metrics of all folds together.
    """
    require_keys(cfg, 'model', 'train_dataloader', 'test_dataloader')
    if not _is_classifier(cfg.model):
        raise FourdetError('Cross-validation needs the recipe of a classifier.')
    if len(dataset_configs(cfg.train_dataloader) + dataset_configs(cfg.test_dataloader)) > 2:
        raise FourdetError(
            'Cross-validation deals the groups of one dataset, and not of a mixture.'
        )
    if folds < 2:
        raise FourdetError(f'Cross-validation needs at least 2 folds, got {folds}.')
    init_default_scope('fourdet')
    pool = {**first_dataset(cfg.train_dataloader), 'split': split, 'lazy_init': True}
    dataset = build_part(DATASETS, pool)
    groups = sorted(groups_of(dataset), key=lambda x: natural_key(str(x)))
    if len(groups) < 2:
        raise FourdetError(
            f'Cross-validation needs two groups, such as people, and the {split} split has '
            f'{groups or "none"}. `fourdet init` finds them by {{group}} in --pattern, or in a '
            'manifest.'
        )
    dealt = [groups[first::folds] for first in range(min(folds, len(groups)))]
    videos: list[dict[str, Any]] = []
    leaks: dict[str, Any] = {}
    for number, scored in enumerate(dealt):
        trained = {'groups': [x for x in groups if x not in scored], 'exclude_groups': []}
        if _only_negatives_lack_a_group(dataset):  # They are never scored, so all folds have them.
            trained = {'exclude_groups': [*pool.get('exclude_groups', ()), *scored]}
        run = _fold_recipe(cfg, split, trained, {'groups': scored, 'exclude_groups': []})
        run.work_dir = str(Path(cfg.work_dir, 'cross_validation', f'fold_{number}'))
        say_little(run, f'fold {number + 1} of {len(dealt)}, without the groups {scored}')
        runner, predictions = Runner.from_cfg(run), _Predictions()
        runner.train()
        predictions.dataset_meta = runner.test_evaluator.dataset_meta
        runner.test_evaluator.metrics.append(predictions)
        for key, found in leaks_in(runner.test()).items():
            is_count = isinstance(found, int)
            leaks[key] = leaks.get(key, 0) + found if is_count else leaks.get(key, {}) | found
        gathered = [predictions.rows]  # Only the first rank has them.
        broadcast_object_list(gathered)
        videos += gathered[0]
    return {'split': split, 'folds': dealt, **summarize(videos), **leaks}


def summarize(videos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The figures for rows that give a video's ``class`` and ``pred_class``, with their scores.

    Returns:
        ``top1`` over all videos; ``groups``, with the ``top1`` and ``videos`` of each; the
        ``mean`` and sample ``std`` over the groups; the rows of the ``suspects``, whose labels
        look wrong, least plausible first; and all rows as ``predictions``.
    """
    correct: dict[Any, list[bool]] = {}
    for row in sorted(videos, key=lambda row: natural_key(str(row['group']))):
        correct.setdefault(row['group'], []).append(row['class'] == row['pred_class'])
    top1 = {group: percent(np.array(hits)) for group, hits in correct.items()}
    suspects = [row for row in videos if row['pred_score'] > _SUSPECT_ODDS * row['score']]
    return {
        'top1': percent(np.concatenate(list(correct.values()))),
        'mean': float(np.mean(list(top1.values()))),
        'std': float(np.std(list(top1.values()), ddof=1)),
        'groups': [{'group': x, 'top1': top1[x], 'videos': len(correct[x])} for x in correct],
        'suspects': sorted(suspects, key=lambda row: row['score'] / row['pred_score']),
        'predictions': list(videos),
    }


def _is_classifier(model: Mapping[str, Any]) -> bool:
    """Whether a model's config is for a task that gives each video its class probabilities."""
    kind = model['type']
    kind = registered_types(MODELS).get(kind) if isinstance(kind, str) else kind
    task = getattr(kind, 'task', None)
    return task is not None and find_task(task).prediction == _Predictions.field


def _only_negatives_lack_a_group(dataset: Any) -> bool:
    labels = {info.label for info in dataset.videos if info.group is None}
    return NO_ACTION in dataset.classes and labels == {dataset.classes.index(NO_ACTION)}


def _fold_recipe(cfg: Config, split: str, trained: dict, scored: dict) -> Config:
    run = copy.deepcopy(cfg)
    for loader, groups in (run.train_dataloader, trained), (run.test_dataloader, scored):
        first_dataset(loader).update(split=split, **groups)
    # The validation split may be among the training groups, and only the last epoch is scored.
    run.val_cfg = run.val_dataloader = run.val_evaluator = run.validation = None
    run.merge_from_dict({'default_hooks.checkpoint': None, 'resume': False})
    return run
