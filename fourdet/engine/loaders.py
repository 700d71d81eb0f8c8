"""Adapts a config's data loaders to one process of a run: batch size, sampler and workers."""

import copy
import logging
import math
from collections.abc import Sequence
from typing import Any

import mmengine.dataset
from mmengine.device import get_device
from mmengine.dist import get_world_size
from mmengine.logging import print_log

from fourdet.config.datasets import WRAPPERS, dataset_configs, first_dataset, type_name
from fourdet.errors import FourdetError
from fourdet.ops.sharing import usable_cores
from fourdet.registry import DATASETS, registered_types

from .machine import default_workers


def _with_own_wrappers(dataset: Any) -> Any:
    """Replace MMEngine's dataset wrappers in a config with fourdet's, which keep clips' seeds."""
    if not isinstance(dataset, dict):
        stock = [getattr(mmengine.dataset, name) for name in WRAPPERS]
        if type(dataset) in stock:
            raise FourdetError(
                f"MMEngine's {type(dataset).__name__} loses the clips' seeds and hides their "
                'groups from the checks. Import the class of the same name from fourdet.datasets.'
            )
        return dataset
    if (name := type_name(dataset)) not in WRAPPERS:
        return dataset
    dataset = dict(dataset)
    if 'mmengine' in str(dataset['type']):
        dataset['type'] = name
    if 'datasets' in dataset:
        return {**dataset, 'datasets': list(map(_with_own_wrappers, dataset['datasets']))}
    return {**dataset, 'dataset': _with_own_wrappers(dataset.get('dataset'))}


def for_training(loader: dict[str, Any], accumulation: int) -> dict[str, Any]:
    """Give a training loader this process's share of the total batch, and a seeded sampler."""
    total, ranks = loader['batch_size'], get_world_size()
    if total % ranks:
        raise FourdetError(
            f'train_dataloader.batch_size={total} is the total of all {ranks} processes, and '
            f'must be divisible by {ranks}. Set it to {math.ceil(total / ranks) * ranks}, or use '
            'another number of processes.'
        )
    step = {'clips_per_step': total * accumulation, 'batches_per_step': accumulation}
    return _for_rank(loader, {'type': 'SeededSampler', **step})


def clamp_batch(loader: dict[str, Any]) -> dict[str, Any]:
    """Build a training loader's dataset, and shrink the batch if it is larger than the dataset."""
    sampler, dataset = loader['sampler'], loader['dataset']
    if not isinstance(sampler, dict) or 'clips_per_step' not in sampler:
        return loader
    dataset = DATASETS.build(dataset) if isinstance(dataset, dict) else dataset
    step, batch = sampler['clips_per_step'], loader['batch_size']
    fits = len(dataset) * batch // step
    if 0 < fits < batch and not sampler.get('steps_per_epoch'):
        sampler, batch = {**sampler, 'clips_per_step': step // batch * fits}, fits
        print_log(
            f'The training set has only {len(dataset)} clips, so each step uses '
            f'{sampler["clips_per_step"]} clips instead of {step}.',
            'current',
            logging.WARNING,
        )
    return {**loader, 'dataset': dataset, 'sampler': sampler, 'batch_size': batch}


def for_evaluation(loader: dict[str, Any]) -> dict[str, Any]:
    """Give an evaluation loader this process's share of the total batch, and no shuffling."""
    return _for_rank(loader, {'type': 'DefaultSampler', 'shuffle': False})


def _for_rank(loader: dict[str, Any], sampler: dict[str, Any]) -> dict[str, Any]:
    loader = {'sampler': {}, 'collate_fn': {'type': 'default_collate'}, **loader}
    if 'dataset' in loader:
        loader['dataset'] = _with_own_wrappers(loader['dataset'])
    own = loader['sampler']
    if isinstance(own, dict) and own.get('type', sampler['type']) == sampler['type']:
        loader['sampler'] = {**sampler, **own}
    loader['batch_size'] = math.ceil(loader.get('batch_size', 1) / get_world_size())
    if loader.get('num_workers') is None:
        loader['num_workers'] = default_workers()
        loader.setdefault('persistent_workers', True)
    loader['num_workers'] = min(loader['num_workers'], len(usable_cores()))
    loader.setdefault('pin_memory', get_device() == 'cuda')
    if not loader['num_workers']:
        loader.pop('persistent_workers', None)
    return loader


def hold_out(
    groups: Sequence[int | str], train: dict[str, Any], test: dict[str, Any], evaluator: Any
) -> tuple[dict[str, Any], dict[str, Any], Any]:
    """Train without some groups of the training split, and score those instead of the test split.

    Returns:
        The configs of the training loader, the evaluation loader and the evaluator.
    """
    train, test, evaluator = copy.deepcopy((train, test, evaluator))
    scored, sources = first_dataset(test), dataset_configs(train)
    # In a mixture, the groups refer to the kind of dataset that is also scored.
    sources = [cfg for cfg in sources if type_name(cfg) == type_name(scored)] or sources[:1]
    for source in sources:
        if getattr(registered_types(DATASETS).get(type_name(source)), 'has_groups', True):
            source['exclude_groups'] = [*source.get('exclude_groups', ()), *groups]
    scored['split'] = sources[0].get('split', 'train')
    if 'query_groups' in evaluator:  # A probe is fitted to the other groups, so it needs them too.
        evaluator['query_groups'] = list(groups)
    else:
        scored['groups'] = list(groups)
    return train, test, evaluator
