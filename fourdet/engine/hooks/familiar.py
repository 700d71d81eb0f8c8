"""Teaches a trained classifier's checkpoints which motion is ``'unknown'``."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from mmengine.hooks import Hook
from torch import Tensor

from fourdet.checkpoint import read_checkpoint
from fourdet.checks.familiar import (
    FEATURES,
    PLACE,
    Examples,
    FamiliarActions,
    place_matters,
    place_of,
)
from fourdet.config.datasets import first_dataset
from fourdet.datasets import VideoDataset
from fourdet.datasets.info import independent_sources
from fourdet.datasets.unaligned import UnalignedWindows, action_positions
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.atomic import atomic_path
from fourdet.registry import HOOKS
from fourdet.runtime import Predictor
from fourdet.runtime.backends.torch import TorchBackend
from fourdet.runtime.streaming.buffer import Frame
from fourdet.runtime.streaming.motion import LAG, stretches_of_motion
from fourdet.runtime.streaming.policy import StreamSettings

from ..last_layer import MOST_STORED, last_layer_inputs, sample_to_store
from .checkpoint_format import datasets_like

if TYPE_CHECKING:
    from ..runner import Runner

_MOST_EXAMPLES, _MOST_WINDOWS_OF_A_VIDEO = 512, 3
# A stream seldom cuts an action exactly, so the examples are windows that are nearly complete.
_LEAST_COMPLETENESS, _TRIES = 0.7, 6
_VIDEOS_FOR_HOLD = 3


class _Sample(NamedTuple):
    videos: list[Video]
    names: list[str]
    sources: list[str]


@HOOKS.register_module()
class FamiliarActionsHook(Hook):
    """Stores what a stream needs in order to report untaught motion as ``'unknown'``.

    When training ends, it measures the training and validation videos with the last checkpoint and
    any best ones, and adds the result to those files. It also adds how long the actions hold a
    pose, and features of training motions, which ``fourdet enroll`` uses as counterexamples. It
    never reads the test split, and does nothing unless the model has a ``completeness_head``. The
    Runner adds this hook itself.

    Example:
        >>> default_hooks = dict(familiar_actions=None)  # Always name one of the classes.
    """

    priority = 'LOWEST'

    def after_train(self, runner: 'Runner') -> None:
        if runner.rank or getattr(runner.bare_model, 'completeness_head', None) is None:
            return
        folder, tested = runner.run_folder, first_dataset(runner.cfg.get('test_dataloader'))
        training = datasets_like(runner.train_dataloader.dataset, tested)
        if not (training and folder.latest() and tested):
            return
        held_out = runner.cfg.get('val_dataloader') and runner.val_dataloader.dataset
        validation = datasets_like(held_out, tested)
        best = [path for path in folder.checkpoints() if path not in folder.resumable()]
        try:
            familiar = _complete([folder.latest(), *best], training, validation)
        except KeyboardInterrupt:
            runner.logger.warning(
                'Training has finished, but its checkpoint cannot report unknown motion yet. '
                + runner.how_to_go_on
            )
            raise
        if familiar is None:
            runner.logger.info(
                "There are too few videos to hold some out, so a stream will never say 'unknown'."
            )


def _complete(
    checkpoints: Sequence[Any], training: list[VideoDataset], validation: list[VideoDataset]
) -> FamiliarActions | None:
    """Measure the videos with each checkpoint, and add the results to its file."""
    samples = [_sample(datasets) for datasets in (training, validation) if datasets]
    uses_place, hold = place_matters(*samples[0]), max(map(_longest_hold, training))
    motions = [video for x in training for video in _any_windows(x, MOST_STORED // len(training))]
    for path in checkpoints:
        predictor = Predictor(TorchBackend(path))
        taught, *held_out = (_measured(x, predictor, uses_place) for x in samples)
        familiar = FamiliarActions.fit(taught, next(iter(held_out), {}))
        _store(path, hold, familiar=familiar, known_features=_known_features(motions, predictor))
    return familiar


def _sample(datasets: list[VideoDataset]) -> _Sample:
    """Draw nearly complete windows of the actions, equally many from each dataset."""
    rng, most = np.random.default_rng(0), _MOST_EXAMPLES // len(datasets)
    sample = _Sample([], [], [])
    for dataset in datasets:
        windows = UnalignedWindows(dataset)
        positions = np.sort(rng.permutation(action_positions(dataset))[:most]).tolist()
        repeats = min(math.ceil(most / 2 / max(len(positions), 1)), _MOST_WINDOWS_OF_A_VIDEO)
        sources = independent_sources([dataset.videos[x] for x in positions])
        for position, source in zip(positions * repeats, sources * repeats, strict=True):
            label = dataset.videos[position].label
            nearly = _nearly_complete(windows, position, label, rng)
            video = next(nearly, dataset.load_video(position))
            if label is not None and len(video.points):
                sample.videos.append(video)
                sample.names.append(str(dataset.classes[label]))
                sample.sources.append(source)
    return sample


def _any_windows(dataset: VideoDataset, most: int) -> Iterator[Video]:
    """Yield whole videos, and windows around them that start and end anywhere, as in a stream."""
    rng, windows = np.random.default_rng(0), UnalignedWindows(dataset)
    positions = rng.permutation(len(dataset.videos))[: most // 2].tolist()
    for position in positions:
        count = min(most // len(positions) - 1, _MOST_WINDOWS_OF_A_VIDEO)
        some = windows.aligned(position), *(windows.draw(position, rng) for _ in range(count))
        yield from (window.video for window in some if len(window.video.points))


def _nearly_complete(
    windows: UnalignedWindows, position: int, label: int | None, rng: np.random.Generator
) -> Iterator[Video]:
    drawn = (windows.draw(position, rng) for _ in range(_TRIES))
    return (x.video for x in drawn if x.completeness >= _LEAST_COMPLETENESS and x.label == label)


def _measured(sample: _Sample, predictor: Predictor, uses_place: bool) -> dict[str, Examples]:
    values = {FEATURES: predictor.embed_quickly(sample.videos)}
    if uses_place:
        values[PLACE] = np.array(list(map(place_of, sample.videos)))
    return {key: Examples(x, np.array(sample.names), sample.sources) for key, x in values.items()}


def _known_features(videos: list[Video], predictor: Predictor) -> Tensor | None:
    """Return ``[n, C]`` inputs of the last layer, or None if enrolment cannot use this head."""
    with suppress(FourdetError):
        return sample_to_store(last_layer_inputs(videos, predictor))
    return None


def _longest_hold(dataset: VideoDataset) -> float:
    """Return the longest rest in mid-action that is usual for any class, or 0 if all are short."""
    holds: dict[int | None, list[float]] = defaultdict(list)
    defaults = StreamSettings()
    for position in np.random.default_rng(0).permutation(action_positions(dataset)).tolist():
        if len(own := holds[dataset.videos[position].label]) < _VIDEOS_FOR_HOLD:
            video = dataset.load_video(position)
            frames = (Frame(n, time, video[n]) for n, time in enumerate(video.timestamps))
            spans = list(stretches_of_motion(frames, defaults.min_motion, defaults.pause, np.inf))
            rests = (later[0] + LAG - earlier[1] for earlier, later in pairwise(spans))
            own.append(max(rests, default=0.0))
    return float(max(map(np.median, holds.values()), default=0.0))


def _store(path: Path, hold: float, **measured: Any) -> None:
    checkpoint = read_checkpoint(path)
    durations = checkpoint.spec.durations and replace(checkpoint.spec.durations, hold=hold)
    checkpoint.spec = replace(checkpoint.spec, durations=durations, **measured)
    with atomic_path(path) as temporary:
        temporary.write_bytes(checkpoint.to_bytes())
