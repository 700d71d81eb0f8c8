"""Records what a model learns from, and keeps that data out of its scores."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from mmengine.hooks import Hook

from fourdet.checkpoint.format import Checkpoint, read_checkpoint
from fourdet.checks.learned import LABELS, PRETRAINING, SAME_GROUP, Source, describe
from fourdet.datasets.leaks import find_seen, sources_in
from fourdet.datasets.wrappers import video_datasets, without_videos
from fourdet.errors import FourdetError
from fourdet.models import SupervisedModel
from fourdet.runtime.tasks import Task, find_task

from ..pretrained import pretrained_files

OPTION = '--cfg-options default_hooks.setup_check'


def task_of(model: Any) -> Task:
    """Return the model's task. A model that names none is taken to give embeddings."""
    return find_task(getattr(model, 'task', 'embedding'))


def learns_from_labels(model: Any) -> bool:
    """Whether the model's task has labels, so that its training and test data must be disjoint."""
    # A plugin's task does not have to declare its labels, and must not lose the checks by that.
    return task_of(model).labelled is not None or isinstance(model, SupervisedModel)


class _Checked(NamedTuple):
    """The result of checking one loop's loader.

    Attributes:
        sources: The training data that it was checked against.
        whole, kept: The loader before and after the leaked videos were removed.
        seen: For each key under ``leaks/``, the names of its videos and why each one is listed.
    """

    sources: list[Source]
    whole: Any
    kept: Any
    seen: dict[str, dict[str, str]]


class LeakCheckHook(Hook):
    """The part of :class:`SetupCheckHook` that keeps track of a model's training data.

    Validation and tests leave out the videos that the model was trained on with labels, and other
    videos of the same groups. Videos that it saw only in pre-training are scored, and their number
    is added to the metrics.

    Attributes:
        sources: The data that the model has learned from. It is stored in each checkpoint.
    """

    def __init__(self, allow_shared_groups: bool = False, score_training_data: bool = False):
        self.allow_shared_groups = allow_shared_groups
        self.score_training_data = score_training_data
        self.sources: list[Source] = []
        self._checked: dict[str, _Checked] = {}

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        self.sources = Checkpoint.from_dict(checkpoint).spec.sources

    def before_train(self, runner: Any) -> None:
        model = runner.bare_model
        reads_labels = any(getattr(part, 'needs_labels', False) for part in model.modules())
        use = LABELS if reads_labels or learns_from_labels(model) else PRETRAINING
        own = sources_in(runner.train_dataloader.dataset, use)
        self.sources = list(dict.fromkeys([*self.sources, *_from_init_cfg(model), *own]))
        if runner.val_loop is not None:  # Report any error now, and not after the first epoch.
            self.before_val(runner)

    def before_val(self, runner: Any) -> None:
        self._check(runner, runner.val_loop, 'val')

    def before_test(self, runner: Any) -> None:
        self._check(runner, runner.test_loop, 'test')

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        for key, videos in self._seen('val').items():
            metrics[f'leaks/{key}'] = len(videos)
            runner.message_hub.update_scalar(f'val/leaks/{key}', len(videos))

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        for key, videos in self._seen('test').items():
            metrics[f'leaks/{key}'], metrics[f'leaks/{key}_videos'] = len(videos), videos

    def _seen(self, name: str) -> dict[str, dict[str, str]]:
        return self._checked[name].seen if name in self._checked else {}

    def _check(self, runner: Any, loop: Any, name: str) -> None:
        """Give the loop a loader without the videos that the model was trained on."""
        loader, last = loop.dataloader, self._checked.get(name)
        if last and last.sources == self.sources:
            if _videos(loader) == _videos(last.kept):  # The pipeline may differ, which is fine.
                return
        elif last and loader is last.kept:
            loader = last.whole
        trained, pretrained = self._find(loader.dataset, loop.evaluator)
        videos, loop.dataloader = _videos(loader), loader
        with_labels, without = ({videos[p].name: x[p] for p in x} for x in (trained, pretrained))
        scored = f'of the {len(videos):,} videos of {name}_dataloader'
        if trained:
            found = f"{len(trained):,} {scored} overlap the model's training data"
            found = f'{found}: {describe(with_labels)}.'
            if not self.score_training_data:
                loop.dataloader = _loader_without(runner, loop, name, trained, found)
            fate = 'They are left out.'
            if self.score_training_data:
                fate = 'They are scored anyway, because score_training_data is set.'
            runner.logger.warning(f'{found} {fate}')
            runner.logger.info(f'Those videos are {list(with_labels)}')
        if pretrained:
            # It is normal to monitor a pre-training with probes on its own training videos.
            is_usual = name == 'val' and not learns_from_labels(runner.bare_model)
            runner.logger.log(
                logging.INFO if is_usual else logging.WARNING,
                f"{len(pretrained):,} {scored} overlap the model's pre-training without labels: "
                f'{describe(without)}. They are scored, so mention this with the result.',
            )
        key = 'trained_on' if self.score_training_data else 'left_out'
        seen = {k: x for k, x in {key: with_labels, 'pretrained_on': without}.items() if x}
        self._checked[name] = _Checked(self.sources, loader, loop.dataloader, seen)

    def _find(self, dataset: Any, evaluator: Any) -> tuple[dict[int, str], dict[int, str]]:
        """Find the scored videos that the model saw with labels, and those it saw only without."""
        found = find_seen(dataset, self.sources, by_group=not self.allow_shared_groups)
        scored = set(_scored_positions(dataset, evaluator))
        trained = {p: why for p, why in found.get(LABELS, {}).items() if p in scored}
        scored -= trained.keys()
        return trained, {p: why for p, why in found.get(PRETRAINING, {}).items() if p in scored}


def _videos(loader: Any) -> list[Any]:
    return loader.dataset.videos if video_datasets(loader.dataset) else []


def _scored_positions(dataset: Any, evaluator: Any) -> list[int]:
    """List the videos that are scored. A probe with ``query_groups`` is fitted to the others."""
    queries = [getattr(metric, 'query_groups', None) for metric in evaluator.metrics]
    return [
        position
        for position, info in enumerate(dataset.videos if video_datasets(dataset) else ())
        if any(groups is None or info.group in groups for groups in queries or [None])
    ]


def _loader_without(runner: Any, loop: Any, name: str, seen: dict[int, str], found: str) -> Any:
    dataset, cfg = loop.dataloader.dataset, getattr(runner, f'_{name}_dataloader')
    is_left = len(_scored_positions(dataset, loop.evaluator)) > len(seen)
    if is_left and isinstance(cfg, dict):
        smaller = without_videos(dataset, seen)
        return runner.build_dataloader({**cfg, 'dataset': smaller}, seed=runner.seed)
    only_groups = set(seen.values()) == {SAME_GROUP}
    raise FourdetError(
        f'{found} Score other recordings{", or give --no-validate" if name == "val" else ""}. To '
        f'score these on purpose, give {OPTION}.'
        f'{"allow_shared_groups" if only_groups else "score_training_data"}=True.'
    )


def _from_init_cfg(model: Any) -> Iterator[Source]:
    """Yield the training data of the checkpoints that the model's ``init_cfg`` entries name."""
    for path in pretrained_files(model):
        yield from read_checkpoint(path).spec.sources
