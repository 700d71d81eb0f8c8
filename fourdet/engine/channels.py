"""Matches the channels of a run's data with those that its weights were trained on."""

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
    """Return the names of the channels that a checkpoint's model takes, if it stores them."""
    return Pipeline.describe(spec.pipeline).channels(read_channels(spec.dataset_meta))


def dataset_channels(dataset: Any) -> list[str]:
    """Return the names of the channels in a dataset's clips, if the dataset names them."""
    parts = video_datasets(dataset)
    if not parts:
        return []
    return parts[0].pipeline.channels(read_channels(parts[0].metainfo))


def _order(trained: list[str], given: list[str]) -> list[Any] | None:
    """Return each trained channel's index in ``given``, or None if no reordering is needed."""
    places = match_channels(trained, given)
    is_same = len(trained) != len(given) or places == list(range(len(places)))
    return None if is_same else places


def require_same_order(trained: list[str], source: str, dataset: Any, name: str) -> None:
    """Raise an error if the channels are in two orders, since a checkpoint stores only one."""
    if _order(trained, given := dataset_channels(dataset)):
        raise FourdetError(
            f'{source} has the channels {trained}, and {name}_dataloader has {given}. List them in '
            'the same order, in the reader and in NormalizeFeatures.'
        )


def match_test_channels(runner: Any, spec: ModelSpec) -> None:
    """Reorder the test data's channels into the order that the model was trained on."""
    trained = stored_channels(spec)
    configs = spec.pipeline, first_dataset(runner.cfg.get('test_dataloader')).get('pipeline')
    stored, own = (Pipeline.describe(steps).feature_scalings for steps in configs)
    for dataset in video_datasets(runner.test_dataloader.dataset):
        given, pipeline = dataset_channels(dataset), dataset.pipeline
        _warn_of_renamed(trained, given)
        if (order := _order(trained, given)) is None:
            continue
        place, names = len(pipeline.transforms) - 1, [given[source] for source in order]
        # If the config normalises the channels as the checkpoint does, that step expects the
        # checkpoint's order, so reorder before it. An edited step expects the data's order.
        if stored == own and not pipeline.selects_channels:
            place = pipeline.after_sampling
            present = pipeline.channels(read_channels(dataset.metainfo), stop=place)
            names = names[: len(present)]  # The remaining channels are added by later steps.
        pipeline.transforms.insert(place, SelectChannels(names))
        runner.logger.info(f"Reordered the channels {given} to the model's order, {trained}.")


def _warn_of_renamed(trained: list[str], given: list[str]) -> None:
    names = [{column_name(name) for name in side} for side in (trained, given)]
    is_named = not any(name.startswith(UNNAMED) for name in (*trained, *given))
    if is_named and len(trained) == len(given) and names[0] != names[1]:
        message = (
            f'The data has the channels {given}, but the checkpoint was trained on {trained}. '
            'They are assumed to be the same quantities under other names.'
        )
        print_log(message, 'current', logging.WARNING)


def fit_weights_to_channels(model: Any, checkpoint: Checkpoint, dataset: Any) -> Checkpoint:
    """Return the checkpoint with its input weights rearranged to match the data's channels."""
    trained, given = stored_channels(checkpoint.spec), dataset_channels(dataset)
    embedder = (checkpoint.spec.model or {}).get('embedder')
    count = embedder.get('point_features', 0) if isinstance(embedder, dict) else None
    _warn_of_renamed(trained, given)
    sources = match_channels(given, trained)
    new = [name for name, source in zip(given, sources, strict=True) if source is None]
    # If channels are unnamed or missing, change nothing. Loading then reports any wrong shape.
    if count != len(trained) or len(given) - len(new) != count or sources == list(range(count)):
        return checkpoint
    weights = with_other_channels(model, checkpoint.weights, sources)
    if weights is None:
        raise FourdetError(
            f'The data has the channels {given}, but the checkpoint needs exactly {trained}, in '
            "that order, because the weights of a plugin's embedder cannot be rearranged."
        )
    message = f"Matched the weights for the channels {trained} to the data's channels {given}."
    print_log(message + (f' The weights for {new} are untrained.' if new else ''), 'current')
    return replace(checkpoint, weights=weights)
