"""From a classifier and a few examples to a new checkpoint."""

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
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.spelling import spelling_key
from fourdet.labels import NO_ACTION
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.tasks.classification import Classification
from fourdet.spec.calibration import OutdatedCalibration
from fourdet.spec.model import ModelSpec

from ..seen_recordings import RecordingPrints
from . import examples
from .fit import Lesson, discriminant_row, fit_rows, stand_ins, with_ones
from .known import sample_to_store, stored_features

_FEWEST_EXAMPLES = 2
# So many clips are made of each class's examples, and at most so many of each other kind.
_CLIPS_PER_CLASS, _MOST_OTHERS = 60, 400
# The examples weigh 1. So do the stand-ins, unless no recordings show what must not change.
_WEIGHT_OF_RECORDED, _WEIGHT_OF_LONE_STAND_INS = 2.0, 4.0
# With so many recorded motions of known classes, a new class gets a discriminant.
_FEWEST_FOR_DISCRIMINANT = 50


class Enrollment(NamedTuple):
    """What was done. Each pair of counts is from before and after, on what was fitted.

    Attributes:
        examples: By class, how many there were, and how many get their class before and after.
        added: The classes that are new.
        kept: The number of recorded videos whose answers should stay, and of those that did.
        idle: The number of idle videos, and of those that are events before and after.
        warnings: How the examples are unlike the training data.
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
    """Write the stream's checkpoint with the last layer's rows fitted for the entries' classes.

    Args:
        entries: Labelled examples. A label that the model lacks becomes a new class.
        keep: Recordings of other actions, whose answers should stay.
        negatives: Recordings in which nothing happens.
        overwrite: ``out`` may be any model but the stream's own.
    """
    predictor, rng = stream.inferencer.predictor, np.random.default_rng(0)
    old, known = _last_layer(stream), list(map(str, predictor.spec.classes))
    videos = _examples_by_class(entries, stream, known)
    classes = list(dict.fromkeys([*known, *videos]))
    everything, path = sum(videos.values(), []), stream.inferencer.checkpoint
    stored = read_checkpoint(path)
    spec = _with_classes(stored.spec, classes)
    unlike = examples.common_differences(everything[:_CLIPS_PER_CLASS], predictor)
    if 'axes' in unlike and spec.profile:  # The new model would refuse the action it was taught.
        ranges = {key: value for key, value in spec.profile.ranges.items() if key != 'orientation'}
        spec = replace(spec, profile=DataProfile(ranges))
    # A new class starts as the mean of the others, which never wins.
    new = torch.cat([old, old.mean(dim=0).expand(len(classes) - len(known), -1)])

    def features_of(some: Sequence[Video]) -> Tensor:
        chosen = rng.permutation(len(some))[:_MOST_OTHERS]
        return examples.last_layer_inputs((some[place] for place in chosen), predictor)

    def varied(some: Sequence[Video], change: Any) -> Tensor:
        count = max(_CLIPS_PER_CLASS, len(some))
        return features_of([change(some[place % len(some)], rng) for place in range(count)])

    def as_before(features: Tensor, weight: float = 1.0) -> Lesson:
        scores = (with_ones(features) @ old.T).softmax(dim=1)
        return Lesson(features, F.pad(scores, (0, len(classes) - len(known))), weight)

    def as_class(features: Tensor, name: str, weight: float) -> Lesson:
        target = torch.eye(len(classes), dtype=old.dtype)[classes.index(name)]
        return Lesson(features, target.expand(len(features), -1), weight)

    seconds = float(np.median([np.ptp(video.timestamps) for video in everything])) or 1.0
    idle = features_of([v for x in negatives for v in examples.read_idle(x, stream, seconds)])
    kept = features_of([video for x in keep for _, video in examples.read_actions(x, stream)])
    shown = {name: varied(some, examples.trimmed) for name, some in videos.items()}
    scrambled, all_shown = varied(everything, examples.scrambled), torch.cat(list(shown.values()))
    from_calibration = stored_features(spec, old.shape[1] - 1, path)
    to_fit = list(videos)
    if len(from_calibration) + len(kept) >= _FEWEST_FOR_DISCRIMINANT:
        for name in classes[len(known) :]:
            rest = [features for other, features in shown.items() if other != name]
            others = torch.cat([from_calibration, kept, idle, *rest])
            new[classes.index(name)] = discriminant_row(old, shown[name], others)
            to_fit.remove(name)
    if to_fit:
        # Heavy stand-ins would hold a known class's examples at the wrong answers that they get.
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
    if len(from_calibration):  # The next new class must differ from these too.
        sample = sample_to_store(torch.cat([from_calibration, all_shown]))
        spec = replace(spec, known_features=sample)
    learned = RecordingPrints(stream.inferencer).as_source([*entries, *keep, *negatives], LABELS)
    spec = replace(spec, learned_from=[*spec.sources, learned])
    # The source's training state no longer fits the weights, so it is left out.
    enrolled = Checkpoint(spec, _with_last_layer(stored.weights, new), None, stored.extra_meta)
    model_of(enrolled, path)  # A plugin's head may count its classes in another way.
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
    """``[classes, C + 1]``: the weights, and the biases as a last column."""
    inferencer = stream.inferencer
    path, task = inferencer.checkpoint, inferencer.spec.task
    if task != Classification.name:
        raise FourdetError(f'Only a classifier can enrol, and the task of {path} is {task}.')
    if inferencer.scene:
        raise FourdetError(f'{path} finds subjects in whole views, and cannot enrol from those.')
    layer = getattr(inferencer.model.head, 'logits', None)
    if not isinstance(layer, torch.nn.Linear) or layer.bias is None:
        raise FourdetError(f"{path}'s head must end in a linear layer with a bias, named logits.")
    if len(inferencer.spec.classes) != layer.out_features:
        raise FourdetError(f'{path} does not name each of its {layer.out_features} classes.')
    return torch.cat([layer.weight, layer.bias[:, None]], dim=1).detach().cpu().double()


def _examples_by_class(
    entries: Sequence[Entry], stream: StreamingRecognizer, known: Sequence[str]
) -> dict[str, list[Video]]:
    """A name that differs from an earlier one only in case or spacing is taken for that one."""
    spellings = {spelling_key(name): name for name in (NO_ACTION, *known)}
    videos: dict[str, list[Video]] = {}
    for entry in entries:
        if not entry.labels:
            raise FourdetError(f'{entry.path} has no label. Give --name, --pattern or --manifest.')
        if spellings.get(spelling_key(entry.label or '')) == NO_ACTION:
            raise FourdetError(f'Give {entry.path}, in which nothing happens, with --negatives.')
        if not (actions := list(examples.read_actions(entry, stream))):
            raise FourdetError(f'{entry.path} has no action with points in at least two frames.')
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
    """The spec of the same model with more classes. Any threshold was for the old model."""
    model: Any = copy.deepcopy(spec.model)
    model['head']['num_classes'] = len(classes)
    if class_weights := (model['head'].get('loss') or {}).get('class_weights'):
        class_weights += [1.0] * (len(classes) - len(class_weights))
    if spec.dataset_meta and 'classes' in spec.dataset_meta:
        spec = replace(spec, dataset_meta={**spec.dataset_meta, 'classes': classes})
    if old := spec.calibration:
        spec = replace(spec, calibration=OutdatedCalibration(old.min_motion, old.pause))
    return replace(spec, model=model, classes=classes)


def _with_last_layer(weights: dict[str, Tensor], layer: Tensor) -> dict[str, Tensor]:
    """The weights, with a ``[classes, C + 1]`` layer in place of the head's last one."""
    new = {'head.logits.weight': layer[:, :-1], 'head.logits.bias': layer[:, -1]}
    return weights | {name: values.to(weights[name].dtype).clone() for name, values in new.items()}
