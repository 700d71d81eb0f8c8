"""Makes a new checkpoint from a classifier and a few labelled examples."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fourdet.checkpoint.format import Checkpoint, read_checkpoint, write_derived
from fourdet.checkpoint.load import model_of
from fourdet.checks.learned import LABELS
from fourdet.checks.profile import DataProfile
from fourdet.datasets.catalog import Entry
from fourdet.engine.last_layer import last_layer, last_layer_inputs, sample_to_store
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.listing import spelling_key
from fourdet.labels import NO_ACTION
from fourdet.runtime import StreamingRecognizer
from fourdet.spec.calibration import OutdatedCalibration
from fourdet.spec.model import ModelSpec

from ..classifiers import predicts_class
from ..seen_recordings import RecordingPrints
from . import examples
from .fit import Lesson, discriminant_row, fit_rows, stand_ins, with_ones
from .known import stored_features

_FEWEST_EXAMPLES = 2
# Each class's examples are augmented to this many clips. Any one set of clips is limited to the
# second number.
_CLIPS_PER_CLASS, _MOST_OTHERS = 160, 400
_STORED_PER_CLASS = 60
# Weights in the loss, where the examples weigh 1. Recordings from --keep and --negatives get the
# first. The stand-ins get the second if they alone protect the old classes, and otherwise 1.
_WEIGHT_OF_RECORDED, _WEIGHT_OF_LONE_STAND_INS = 2.0, 4.0
# A new class is fitted by discriminant analysis if there are this many features of known motions.
_FEWEST_FOR_DISCRIMINANT = 50


class Enrollment(NamedTuple):
    """The outcome of an enrolment. All counts are of the recordings that were used for fitting.

    Attributes:
        examples: For each class, the number of its examples, and how many of them were classified
            correctly before and after.
        added: The classes that are new.
        kept: The number of ``keep`` videos, and how many of them kept their prediction.
        idle: The number of idle videos, and how many of them raised an event before and after.
        warnings: The ways in which the examples differ from the training data.
    """

    examples: dict[str, tuple[int, int, int]]
    added: list[str]
    kept: tuple[int, int]
    idle: tuple[int, int, int]
    warnings: list[str]


def enroll(
    stream: StreamingRecognizer,
    entries: Sequence[Entry],
    out: str | Path,
    keep: Sequence[Entry] = (),
    negatives: Sequence[Entry] = (),
    overwrite: bool = False,
) -> Enrollment:
    """Refit the last layer for the examples' classes, and write the result to ``out``.

    Args:
        entries: Labelled examples. A label that the model lacks becomes a new class.
        keep: Recordings of other actions, whose predictions should not change.
        negatives: Recordings in which no action happens.
        overwrite: Allow ``out`` to replace an existing model, other than the stream's own.
    """
    predictor, rng = stream.inferencer.predictor, np.random.default_rng(0)
    old, known = _last_layer(stream), list(map(str, predictor.spec.classes))
    videos = _examples_by_class(entries, stream, known)
    classes = list(dict.fromkeys([*known, *videos]))
    everything, path = sum(videos.values(), []), stream.inferencer.checkpoint
    stored = read_checkpoint(path)
    spec = _with_classes(stored.spec, classes)
    spec = replace(spec, familiar=spec.familiar and spec.familiar.without(list(videos)))
    unlike = examples.common_differences(everything[:_CLIPS_PER_CLASS], predictor)
    if 'axes' in unlike and spec.profile:  # Otherwise the new model would refuse the new action.
        ranges = {key: value for key, value in spec.profile.ranges.items() if key != 'orientation'}
        spec = replace(spec, profile=DataProfile(ranges))
    # A new class's row starts as the mean of the other rows, so at first it is never predicted.
    new = torch.cat([old, old.mean(dim=0).expand(len(classes) - len(known), -1)])

    strength = examples.strength_column(everything, predictor.reader.channels)

    def features_of(some: Sequence[Video]) -> Tensor:
        chosen = rng.permutation(len(some))[:_MOST_OTHERS]
        return last_layer_inputs((some[place] for place in chosen), predictor)

    def varied(some: Sequence[Video], change: Any) -> Tensor:
        count = max(_CLIPS_PER_CLASS, len(some))
        return features_of([change(some[place % len(some)], rng) for place in range(count)])

    def as_if_repeated(video: Video, rng: np.random.Generator) -> Video:
        return examples.faded(examples.trimmed(video, rng), strength, rng)

    def as_before(features: Tensor, weight: float = 1.0) -> Lesson:
        scores = (with_ones(features) @ old.T).softmax(dim=1)
        return Lesson(features, F.pad(scores, (0, len(classes) - len(known))), weight)

    def as_class(features: Tensor, name: str, weight: float) -> Lesson:
        target = torch.eye(len(classes), dtype=old.dtype)[classes.index(name)]
        return Lesson(features, target.expand(len(features), -1), weight)

    seconds = float(np.median([np.ptp(video.timestamps) for video in everything])) or 1.0
    idle = features_of([v for x in negatives for v in examples.read_idle(x, stream, seconds)])
    kept = features_of([v for x in keep for v in examples.read_others(x, stream, seconds)])
    shown = {name: varied(some, as_if_repeated) for name, some in videos.items()}
    scrambled, all_shown = varied(everything, examples.scrambled), torch.cat(list(shown.values()))
    remembered = stored_features(spec, old.shape[1] - 1, path)
    to_fit = list(videos)
    if len(remembered) + len(kept) >= _FEWEST_FOR_DISCRIMINANT:
        for name in classes[len(known) :]:
            rest = [features for other, features in shown.items() if other != name]
            others = torch.cat([remembered, kept, idle, *rest])
            new[classes.index(name)] = discriminant_row(old, shown[name], others)
            to_fit.remove(name)
    if to_fit:
        # When a known class is adapted, heavy stand-ins would preserve its wrong predictions.
        only_adds = set(to_fit).isdisjoint(known)
        lessons = [
            *(as_class(shown[name], name, 1 / len(to_fit)) for name in to_fit),
            as_before(
                stand_ins(old, all_shown, range(len(known))),
                _WEIGHT_OF_LONE_STAND_INS if only_adds and not keep else 1.0,
            ),
            as_before(scrambled),
            as_before(kept, _WEIGHT_OF_RECORDED),
            as_class(idle, NO_ACTION, _WEIGHT_OF_RECORDED)
            if NO_ACTION in known
            else as_before(idle, _WEIGHT_OF_RECORDED),
        ]
        new = fit_rows(new, list(map(classes.index, to_fit)), lessons)
    if len(remembered):  # A class that is enrolled later must differ from these examples too.
        added = [sample_to_store(features, _STORED_PER_CLASS) for features in shown.values()]
        spec = replace(spec, known_features=sample_to_store(torch.cat([remembered, *added])))
    learned = RecordingPrints(stream.inferencer).as_source([*entries, *keep, *negatives], LABELS)
    spec = replace(spec, learned_from=[*spec.sources, learned])
    # The source's training state no longer fits the weights, so it is left out.
    enrolled = Checkpoint(spec, _with_last_layer(stored.weights, new), None, stored.extra_meta)
    model_of(enrolled, path)  # Check that it loads, since a plugin's head may be sized differently.
    write_derived(enrolled, out, path, 'enroll', overwrite)

    def answers(features: Tensor, layer: Tensor, min_score: float = 0.0) -> np.ndarray:
        scores, labels = (with_ones(features) @ layer.T).softmax(dim=1).max(dim=1)
        return np.where(scores.numpy() >= min_score, np.array(classes)[labels.numpy()], NO_ACTION)

    counts = {}
    for name, features in zip(videos, map(features_of, videos.values()), strict=True):
        before, after = (int((answers(features, x) == name).sum()) for x in (old, new))
        counts[name] = len(features), before, after
    before, after = (
        int((answers(idle, x, stream.min_score) != NO_ACTION).sum()) for x in (old, new)
    )
    return Enrollment(
        examples=counts,
        added=classes[len(known) :],
        kept=(len(kept), int((answers(kept, old) == answers(kept, new)).sum())),
        idle=(len(idle), before, after),
        warnings=list(unlike.values()),
    )


def _last_layer(stream: StreamingRecognizer) -> Tensor:
    """The last layer as a ``[classes, C + 1]`` matrix, with the biases in the last column."""
    inferencer = stream.inferencer
    path, task = inferencer.checkpoint, inferencer.predictor.task
    if not predicts_class(task):
        raise FourdetError(f'Enrolment needs a classifier, but the task of {path} is {task.name}.')
    if inferencer.scene:
        raise FourdetError(f'{path} was trained with --scene, which enrolment does not support.')
    layer = last_layer(inferencer.predictor)
    if len(inferencer.spec.classes) != layer.out_features:
        raise FourdetError(
            f'Enrolment needs a name for each of the {layer.out_features} classes of {path}, but '
            f'it has {len(inferencer.spec.classes)} names.'
        )
    return torch.cat([layer.weight, layer.bias[:, None]], dim=1).detach().cpu().double()


def _examples_by_class(
    entries: Sequence[Entry], stream: StreamingRecognizer, known: Sequence[str]
) -> dict[str, list[Video]]:
    """Read the examples by class. Names that differ only in case or spacing are the same class."""
    spellings = {spelling_key(name): name for name in (NO_ACTION, *known)}
    videos: dict[str, list[Video]] = {}
    for entry in entries:
        if not entry.labels:
            raise FourdetError(f'{entry.path} has no label. Give --name, --pattern or --manifest.')
        if spellings.get(spelling_key(entry.label or '')) == NO_ACTION:
            raise FourdetError(
                f'{entry.path} is labelled {NO_ACTION!r}. Give such recordings with --negatives.'
            )
        if not (actions := list(examples.read_actions(entry, stream))):
            raise FourdetError(
                f'{entry.path} is too short. An example needs at least two frames with points.'
            )
        for label, video in actions:
            name = label if label in known else spellings.setdefault(spelling_key(label), label)
            videos.setdefault(name, []).append(video)
    name, fewest = Counter({name: len(some) for name, some in videos.items()}).most_common()[-1]
    if fewest < _FEWEST_EXAMPLES:
        raise FourdetError(
            f'There is only one example of {name!r}. Give about five. If a recording holds '
            'several, --split-gap cuts it at its pauses.'
        )
    return videos


def _with_classes(spec: ModelSpec, classes: list[str]) -> ModelSpec:
    """Return the spec with these classes, and mark any calibrated threshold as outdated."""
    model: Any = copy.deepcopy(spec.model)
    if model.get('completeness_head'):
        added = range(model['head']['num_classes'], len(classes))
        model['enrolled_labels'] = [*model.get('enrolled_labels', ()), *added]
    model['head']['num_classes'] = len(classes)
    if class_weights := (model['head'].get('loss') or {}).get('class_weights'):
        class_weights += [1.0] * (len(classes) - len(class_weights))
    if spec.dataset_meta and 'classes' in spec.dataset_meta:
        spec = replace(spec, dataset_meta={**spec.dataset_meta, 'classes': classes})
    if old := spec.calibration:
        spec = replace(spec, calibration=OutdatedCalibration(old.min_motion, old.pause))
    return replace(spec, model=model, classes=classes)


def _with_last_layer(weights: dict[str, Tensor], layer: Tensor) -> dict[str, Tensor]:
    """Return the weights with the head's last layer replaced by a ``[classes, C + 1]`` matrix."""
    new = {'head.logits.weight': layer[:, :-1], 'head.logits.bias': layer[:, -1]}
    return weights | {name: values.to(weights[name].dtype).clone() for name, values in new.items()}
