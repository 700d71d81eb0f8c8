"""Keeps a run's data and its weights agreed on which channel is which."""

import logging
from dataclasses import replace
from typing import Any

from mmengine.logging import print_log

from fourdet.checkpoint import Checkpoint
from fourdet.checks.model_fit import match_channels, read_channels
from fourdet.config.datasets import first_dataset
from fourdet.datasets.wrappers import video_datasets
from fourdet.errors import FourdetError
from fourdet.io.columns import UNNAMED, column_name
from fourdet.models.input_weights import with_other_channels
from fourdet.spec.model import ModelSpec
from fourdet.transforms import Pipeline, SelectChannels


def stored_channels(spec: ModelSpec) -> list[str]:
    """The channels that a checkpoint's model takes, as far as it names them."""
    return Pipeline.describe(spec.pipeline).channels(read_channels(spec.dataset_meta))


def dataset_channels(dataset: Any) -> list[str]:
    """The channels that a dataset's clips have, as far as it names them."""
    parts = video_datasets(dataset)
    if not parts:
        return []
    return parts[0].pipeline.channels(read_channels(parts[0].metainfo))


def _order(trained: list[str], given: list[str]) -> list[Any] | None:
    """Each trained channel's place among the given ones, if they are in another order."""
    places = match_channels(trained, given)
    is_same = len(trained) != len(given) or places == list(range(len(places)))
    return None if is_same else places


def require_same_order(trained: list[str], source: str, dataset: Any, name: str) -> None:
    """Refuse to train with two orders of the channels, since a checkpoint can keep only one."""
    if _order(trained, given := dataset_channels(dataset)):
        raise FourdetError(
            f'{source} has the channels {trained}, and {name}_dataloader has {given}. List them in '
            'the same order, in the reader and in NormalizeFeatures.'
        )


def match_test_channels(runner: Any, spec: ModelSpec) -> None:
    """Give a checkpoint's model the test data's channels in the order that it was trained on."""
    trained = stored_channels(spec)
    configs = spec.pipeline, first_dataset(runner.cfg.get('test_dataloader')).get('pipeline')
    stored, own = (Pipeline.describe(steps).feature_scalings for steps in configs)
    for dataset in video_datasets(runner.test_dataloader.dataset):
        given, pipeline = dataset_channels(dataset), dataset.pipeline
        _warn_of_renamed(trained, given)
        if (order := _order(trained, given)) is None:
            continue
        place, names = len(pipeline.transforms) - 1, [given[source] for source in order]
        # A scaling that equals the checkpoint's expects the checkpoint's order, so the channels are
        # reordered before it. One that the user has edited expects the data's order.
        if stored == own and not pipeline.selects_channels:
            place = pipeline.after_sampling
            present = pipeline.channels(read_channels(dataset.metainfo), stop=place)
            names = names[: len(present)]  # Later steps add the others.
        pipeline.transforms.insert(place, SelectChannels(names))
        runner.logger.info(f"The channels {given} are put in the model's order, {trained}.")


def _warn_of_renamed(trained: list[str], given: list[str]) -> None:
    names = [{column_name(name) for name in side} for side in (trained, given)]
    is_named = not any(name.startswith(UNNAMED) for name in (*trained, *given))
    if is_named and len(trained) == len(given) and names[0] != names[1]:
        message = f"The channels {given} are taken for the checkpoint's {trained}."
        print_log(message, 'current', logging.WARNING)


def fit_weights_to_channels(model: Any, checkpoint: Checkpoint, dataset: Any) -> Checkpoint:
    """A checkpoint to fine-tune from, with its input weights in the data's order of channels."""
    trained, given = stored_channels(checkpoint.spec), dataset_channels(dataset)
    embedder = (checkpoint.spec.model or {}).get('embedder')
    count = embedder.get('point_features', 0) if isinstance(embedder, dict) else None
    _warn_of_renamed(trained, given)
    sources = match_channels(given, trained)
    new = [name for name, source in zip(given, sources, strict=True) if source is None]
    # With unnamed or missing channels, the weights' shapes decide, and say what does not fit.
    if count != len(trained) or len(given) - len(new) != count or sources == list(range(count)):
        return checkpoint
    weights = with_other_channels(model, checkpoint.weights, sources)
    if weights is None:
        raise FourdetError(
            f"The checkpoint's embedder is a plugin's, so it needs its own channels {trained} in "
            f'that order, and the data has {given}.'
        )
    message = f"The weights for the channels {trained} are matched to the data's {given}."
    print_log(message + (f' Those for {new} start anew.' if new else ''), 'current')
    return replace(checkpoint, weights=weights)
