"""Measures detections and false alarms of the `radar` weights on streams from mHomeGes.

python tools/benchmarks/always_on.py {train,validate,test,enroll} WORK_DIR [--model radar]

`train` trains two more models with the same recipe. Each leaves out other people and one gesture,
which `enroll` then adds. `validate` compares thresholds without using the test people, and `test`
scores the model's own threshold.
"""

import argparse
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from fourdet.analysis.calibration import tally_events, write_calibrated
from fourdet.analysis.enrollment.enroll import enroll
from fourdet.analysis.enrollment.known import noting_features
from fourdet.datasets import MHomeGes
from fourdet.datasets.catalog import Entry
from fourdet.engine import Runner, load_config
from fourdet.evaluation.events import EventTally, most_expected
from fourdet.labels import NO_ACTION
from fourdet.registry import DATASETS
from fourdet.runtime import StreamingRecognizer
from fourdet.transforms import SpreadFrames

RECIPE, PAUSE, EXAMPLES = 'p4transformer/p4t-small_mhomeges', 0.35, 5
# The gesture and the people that each fold's model is not trained on, besides the test people.
FOLDS = {'z': (804, 814), 'knock': (805, 806, 807)}


@DATASETS.register_module()
class NineGestures(MHomeGes):
    def __init__(self, without: str, **kwargs) -> None:
        self.classes = [name for name in MHomeGes.classes if name != without]
        super().__init__(**kwargs)


@cache
def files() -> dict[Path, tuple[int, str]]:
    """The person and the label of each file that the dataset reads. Copies are not among them."""
    dataset = MHomeGes([SpreadFrames(1)], 'all', negatives={}, test_mode=True, lazy_init=True)
    return {info.path: (info.group, dataset.classes[info.label]) for info in dataset.videos}


def recordings(people: Sequence[int], labels: Sequence[str]) -> Iterator[Entry]:
    """Their recordings with these labels, each person's from the nearest to the furthest."""
    for person in people:
        for path in sorted(files(), key=distance):
            if files()[path][0] == person and (label := files()[path][1]) in labels:
                yield Entry(path.name, path, (path,), label)


def distance(path: Path) -> float:
    return float(match[1]) if (match := re.search(r'_([\d.]+)m_', path.name)) else 0.0


def stream_of(model: str | Path) -> StreamingRecognizer:
    return StreamingRecognizer(model, pause=PAUSE, min_score=0)


def tally(model: str | Path, people: Sequence[int], labels: Sequence[str] = ()) -> EventTally:
    stream = stream_of(model)
    return tally_events(stream, list(recordings(people, labels or stream.inferencer.spec.classes)))


def summary(tallies: Sequence[EventTally], threshold: float) -> str:
    rows = pd.DataFrame([each.at(threshold) for each in tallies])
    total, parts = rows.sum(numeric_only=True), []
    if total.actions:
        parts.append(
            f'{total.found:.0f} of {total.actions:.0f} found ({total.found / total.actions:.1%}), '
            f'{total.wrong_labels:.0f} wrong, {total.doubles:.0f} doubles, '
            f'median delay {rows.median_delay.max():.2f} s'
        )
    if total.hours:
        count, hours = int(total.false_alarms), total.hours
        parts.append(
            f'{count} false alarms in {hours:.2f} h: {count / hours:.1f} an hour, '
            f'below {most_expected(count) / hours:.1f}'
        )
    return '; '.join(parts)


def fold_model(work_dir: Path, gesture: str) -> str:
    return (work_dir / gesture / 'last_checkpoint').read_text()


def train(args: argparse.Namespace) -> None:
    for gesture, people in FOLDS.items():
        cfg = load_config(RECIPE)
        dataset = cfg.train_dataloader.dataset
        dataset.update(type='NineGestures', without=gesture, exclude_groups=list(people))
        cfg.model.head.num_classes -= 1
        next(step for step in dataset.pipeline if step.type == 'PartialAction').label -= 1
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        cfg.test_dataloader.dataset.update(type='NineGestures', without=gesture)
        cfg.update(work_dir=str(args.work_dir / gesture), resume=True)
        Runner.from_cfg(cfg).train()


def validate(args: argparse.Namespace) -> None:
    idle = [tally(fold_model(args.work_dir, x), people, [NO_ACTION]) for x, people in FOLDS.items()]
    own = tally(args.model, MHomeGes.val_people)
    for threshold in np.arange(0.4, 0.91, 0.05):
        print(f'{threshold:.2f}', summary([*idle, own], threshold))


def test(args: argparse.Namespace) -> None:
    threshold = StreamingRecognizer(args.model).min_score
    tested = {person: tally(args.model, [person]) for person in MHomeGes.test_people}
    for person, each in tested.items():
        print(person, summary([each], threshold))
    for value in threshold, 0.5:
        print(f'The test people, at {value:.3f}:', summary(list(tested.values()), value))
    folds = [(fold_model(args.work_dir, gesture), people) for gesture, people in FOLDS.items()]
    folds.append((args.model, (*MHomeGes.val_people, *MHomeGes.test_people)))
    print('All folds:', summary([tally(*fold, [NO_ACTION]) for fold in folds], threshold))


def first_examples(entry: Entry, out: Path) -> Entry:
    """Write the first few repetitions of a recording to a file of their own."""
    rows = pd.read_csv(entry.path)
    frames = rows.iloc[:, 0]
    pieces = rows.groupby((frames.diff().abs() > MHomeGes.reader.split_gap).cumsum())
    whole = [piece for _, piece in pieces if piece.iloc[:, 0].nunique() >= 3]
    pd.concat(whole[:EXAMPLES]).to_csv(out, index=False)
    return Entry(out.name, out, (out,), entry.label)


def enroll_left_out(args: argparse.Namespace) -> None:
    """Enrol each fold's missing gesture from a test person, and test it at other distances."""
    calibration = StreamingRecognizer(args.model).inferencer.spec.calibration
    negatives = list(recordings(MHomeGes.val_people, [NO_ACTION]))
    for gesture, people in FOLDS.items():
        stream = stream_of(fold_model(args.work_dir, gesture))
        known, before = stream.inferencer.spec.classes, args.work_dir / 'calibrated.pth'
        with noting_features(stream.inferencer) as features:
            tally_events(stream, list(recordings(MHomeGes.val_people, known)))
        write_calibrated(stream.inferencer.checkpoint, calibration, before, features)
        for person in 810, 818:
            nearest, *further = recordings([person], [gesture])
            examples = first_examples(nearest, args.work_dir / 'examples.csv')
            after = args.work_dir / f'{gesture}_{person}.pth'
            enroll(StreamingRecognizer(before), [examples], after, negatives=negatives)
            others = [x for x in recordings([person], known) if distance(x.path) == 1.65]
            idle = list(recordings([*people, *MHomeGes.test_people], [NO_ACTION]))
            for title, model, entries in (
                ('the new gesture', after, further),
                ('the others, before', before, [*others, *idle]),
                ('the others, after', after, [*others, *idle]),
            ):
                result = summary([tally_events(stream_of(model), entries)], calibration.min_score)
                print(f'{gesture} by {person}, {title}: {result}', flush=True)


if __name__ == '__main__':
    steps = {'train': train, 'validate': validate, 'test': test, 'enroll': enroll_left_out}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('step', choices=steps)
    parser.add_argument('work_dir', type=Path)
    parser.add_argument('--model', default='radar')
    arguments = parser.parse_args()
    warnings.simplefilter('ignore')  # Hide the warnings about input unlike the training data.
    steps[arguments.step](arguments)
