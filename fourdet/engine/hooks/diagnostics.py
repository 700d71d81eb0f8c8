"""Measures whether pre-training learns from its videos, and warns if it does not."""

import copy
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from mmengine.evaluator import Evaluator
from mmengine.hooks import Hook

from fourdet.datasets import SeededIndex
from fourdet.evaluation import FeatureProbe, FewShotProbe
from fourdet.evaluation.probes import UNTRAINED
from fourdet.models import MaskedPretrainer
from fourdet.models.diagnostics import CONTEXT_GAIN, ENCODER_COSINE, diagnose_pretraining
from fourdet.registry import HOOKS, MODELS, build_part
from fourdet.structures import Clip

from .loss_reading import is_log_due

if TYPE_CHECKING:
    from ..runner import Runner

_MOST_CLIPS, _TEST_BATCHES = 16, 8
_LEAST_CONTEXT_GAIN = 5.0  # In percent of the loss.
_MOST_COSINE = 0.9
_LEAST_PROBE_GAIN = 2.0  # In percentage points of accuracy.


@HOOKS.register_module()
class DiagnosticsHook(Hook):
    """Adds the context gains and the token cosine to a pre-training's log and test metrics.

    Validation also reports the probes' scores for an untrained encoder. At the end of training,
    there is a warning for each measure that shows no learning. The hook does not affect the weights
    or the random numbers, and does nothing for a supervised model. ``docs/pretraining.md``
    explains the measures.

    Example:
        >>> default_hooks = dict(diagnostics=None)  # The Runner adds it otherwise.
    """

    priority = 'HIGHEST'  # It must run before the hooks that log its values.

    def __init__(self) -> None:
        self._training_clips: list[Clip] = []
        self._untrained: dict[str, float] | None = None
        self._latest: dict[str, float] = {}

    def before_train(self, runner: 'Runner') -> None:
        self._training_clips, self._latest = [], {}

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if _is_pretraining(runner) and is_log_due(runner, batch_idx):
            if not self._training_clips:
                loader = runner.train_dataloader
                # Stay near the training batch's size, so that these clips fit in memory too.
                size = int(np.clip(loader.batch_size or 0, 2, _MOST_CLIPS))
                self._training_clips = _draw_clips(runner, loader, 1, size)
            with runner.optim_wrapper.optim_context(runner.bare_model):
                measured = _measure(runner, self._training_clips)
            runner.message_hub.update_scalars({f'train/{k}': v for k, v in measured.items()})
            self._latest |= measured

    def after_val_epoch(self, runner: 'Runner', metrics: Any = None) -> None:
        if _is_pretraining(runner):
            if self._untrained is None:
                self._untrained = _untrained_probes(runner)
            metrics.update(self._untrained)
            self._latest |= metrics

    def after_test_epoch(self, runner: 'Runner', metrics: Any = None) -> None:
        if _is_pretraining(runner):
            clips = _draw_clips(runner, runner.test_dataloader, _TEST_BATCHES, _MOST_CLIPS)
            measured = _measure(runner, clips)
            metrics.update({f'diagnostics/{key}': value for key, value in measured.items()})

    def after_train(self, runner: 'Runner') -> None:
        for finding in findings(self._latest):
            runner.logger.warning(finding)


def findings(measured: Mapping[str, float]) -> list[str]:
    """Return a warning for each of the logged values that shows a lack of learning."""
    sentences = [
        f'The {key.removeprefix(CONTEXT_GAIN)} loss hardly uses the video: it changes by '
        f"{gain:+.1f}% when the decoder gets another clip's tokens."
        for key, gain in measured.items()
        if key.startswith(CONTEXT_GAIN) and gain < _LEAST_CONTEXT_GAIN
    ]
    if (cosine := measured.get(ENCODER_COSINE, 0)) > _MOST_COSINE:
        sentences.append(
            f'The tokens of a clip are nearly identical: their mean cosine is {cosine:.3f}.'
        )
    probes = {
        key: (score, measured[key + UNTRAINED])
        for key, score in measured.items()
        if key + UNTRAINED in measured
    }
    if probes and all(ours < theirs + _LEAST_PROBE_GAIN for ours, theirs in probes.values()):
        scores = ', '.join(f'{key} {a:.1f} against {b:.1f}' for key, (a, b) in probes.items())
        sentences.append(
            'This run has learned nothing that the probes can measure. Compared with an untrained '
            f'encoder, it scores {scores}.'
        )
    elif not probes and cosine > _MOST_COSINE:
        sentences.append('This run has probably learned nothing.')
    if sentences:
        sentences[-1] += ' See docs/pretraining.md for remedies.'
    return sentences


def _is_pretraining(runner: 'Runner') -> bool:
    return isinstance(runner.bare_model, MaskedPretrainer)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Use a fixed seed within the block, and restore the run's random state afterwards."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices):
        torch.manual_seed(seed)
        yield


def _draw_clips(runner: 'Runner', loader: Any, batches: int, size: int) -> list[Clip]:
    """Draw batches of random clips from the loader's dataset, the same ones in every run."""
    dataset = loader.dataset
    places = np.random.default_rng(0).permutation(len(dataset))
    clips = []
    for batch_places in np.resize(places, (batches, size)).tolist():
        batch = loader.collate_fn([dataset[SeededIndex(n, seed=(n,))] for n in batch_places])
        clips.append(Clip.from_batch(runner.bare_model.data_preprocessor(batch)))
    return clips


def _measure(runner: 'Runner', clips: list[Clip]) -> dict[str, float]:
    """Compute the diagnostics, averaged over these batches."""
    model = runner.bare_model
    was_training = model.training
    model.eval()
    with _seeded(0):
        rows = [diagnose_pretraining(model, clip) for clip in clips]
    model.train(was_training)
    return {key: statistics.mean(row[key] for row in rows if key in row) for key in rows[0]}


@torch.no_grad()
def _untrained_probes(runner: 'Runner') -> dict[str, float]:
    """Run the validation's probes on a copy of the model with random weights."""
    metrics = runner.val_evaluator.metrics
    probes = [metric for metric in metrics if isinstance(metric, FeatureProbe | FewShotProbe)]
    if not (probes and isinstance(runner.cfg.get('model'), dict)):
        return {}
    evaluator, loader = Evaluator(copy.deepcopy(probes)), runner.val_dataloader
    with _seeded(runner.seed):
        model = build_part(MODELS, copy.deepcopy(runner.cfg.model))
        model.to(next(runner.bare_model.parameters()).device).eval()
        for batch in loader:
            evaluator.process(model.val_step(batch), batch)
    scores = evaluator.evaluate(len(loader.dataset))
    return {key + UNTRAINED: x for key, x in scores.items() if not key.endswith('/videos')}
