"""Streams a config's test videos on one core, and scores the events and the time for each frame.

python tools/benchmarks/stream.py CONFIG CHECKPOINT [--split val]

For an action segmenter, it compares the stream's labels of each video with the offline ones.

For a classifier, it joins the videos into one log in random order, either directly or with
constructed idle stretches between them. In a still stretch, the person holds the last pose of one
video and then the first pose of the next, with fresh noise and lost points in every frame. In an
empty stretch, nobody is in view. It also classifies the videos separately, for comparison. The
model may lack some of the config's classes, whose videos should then give unknown events.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import torch

from fourdet.apis import StreamingRecognizer
from fourdet.cli.common import add_data_arguments, data_config_from
from fourdet.evaluation.action_segmentation import match_segments
from fourdet.evaluation.events import EventTally
from fourdet.labels import NO_ACTION, UNKNOWN
from fourdet.registry import DATASETS, build_part
from fourdet.spec.segment import Segment

NOISE = 0.01  # Relative to the subject's size.


def idle_frames(pose: np.ndarray, count: int, kind: str, rng) -> Iterator[np.ndarray]:
    size = np.median(np.linalg.norm(pose[:, :3] - pose[:, :3].mean(axis=0), axis=1))
    for _ in range(count):
        frame = pose[rng.random(len(pose)) < (0.9 if kind == 'still' else 0)]
        frame[:, :3] += rng.normal(0, NOISE * size, (len(frame), 3))
        yield frame


def model_label(dataset, position: int, recognizer: StreamingRecognizer) -> int | None:
    """The model's label for a video, or None if the model was not taught its class."""
    classes, name = (
        recognizer.inferencer.spec.classes,
        dataset.classes[dataset.videos[position].label],
    )
    return classes.index(name) if name in classes else None


def measure(dataset, recognizer: StreamingRecognizer, kind: str) -> str:
    rng, fps = np.random.default_rng(0), recognizer.inferencer.reader.fps
    truth, events, seconds = [], [], []
    recognizer.reset()
    for position in rng.permutation(len(dataset.videos)):
        video = dataset.load_video(position)
        before, after = (rng.uniform(1, 2, 2) * fps * (kind != 'joined')).astype(int)
        start = (len(seconds) + before) / fps
        truth.append(
            Segment(
                start, start + len(video) / fps, label=model_label(dataset, position, recognizer)
            )
        )
        for frame in (
            *idle_frames(video[0], before, kind, rng),
            *video,
            *idle_frames(video[-1], after, kind, rng),
        ):
            began = time.perf_counter()
            answer = recognizer.push(frame)
            seconds.append(time.perf_counter() - began)
            events += [answer] if answer['final'] else []
    events += recognizer.finish()
    unknown = [event for event in events if event['pred_class'] == UNKNOWN]
    events = [event for event in events if event['pred_class'] != UNKNOWN]
    untaught, truth = ([x for x in truth if (x.label is None) == kept] for kept in (True, False))
    named, rejected = (
        sum(any(x.start < (y['start'] + y['end']) / 2 < x.end for y in some) for x in untaught)
        for some in (events, unknown)
    )
    minutes, ms, tally = len(seconds) / fps / 60, 1000 * np.array(seconds), EventTally()
    scored = [
        Segment(x['start'], x['end'], label=x['pred_label'], score=x['pred_score']) for x in events
    ]
    tally.add(scored, truth, 0)
    found, in_idle = (tally.at(0)[outcome] for outcome in ('found', 'unmatched'))
    return (
        f'{kind}: {found} of {len(truth)} actions found ({found / len(truth):.1%}) in '
        f'{minutes:.1f} minutes; {(len(events) - found) / minutes:.2f} false alarms a minute, '
        f'{in_idle / minutes:.2f} in idle stretches; {len(unknown)} unknown events; '
        f'of {len(untaught)} untaught actions, {named} named and {rejected} called unknown; '
        f'ms a frame: mean {ms.mean():.1f}, 99% {np.percentile(ms, 99):.1f}, most {ms.max():.1f}'
    )


def classify_separately(dataset, recognizer: StreamingRecognizer) -> str:
    predictor, right = recognizer.inferencer.predictor, 0
    labels = {x: model_label(dataset, x, recognizer) for x in range(len(dataset.videos))}
    labels = {position: label for position, label in labels.items() if label is not None}
    for position, label in labels.items():
        scores = predictor.task.merge(predictor.predict(dataset.load_video(position)))
        right += scores.argmax() == label
    return f'separate: {right} of {len(labels)} right ({right / len(labels):.1%})'


def compare_segments(dataset, recognizer: StreamingRecognizer) -> str:
    idle = recognizer.inferencer.spec.classes.index(NO_ACTION)
    matches, frames, differing, seconds = np.zeros((2, 3)), 0, 0, 0.0
    for position in range(len(dataset.videos)):
        video = dataset.load_video(position)
        points, streamed = list(video), np.full(len(video), idle)
        recognizer.reset()
        began = time.process_time()
        answers = [*map(recognizer.push, points), *recognizer.finish()]
        seconds += time.process_time() - began
        for event in (answer for answer in answers if answer['final']):
            streamed[event['start_frame'] : event['end_frame'] + 1] = event['pred_label']
        offline = recognizer.inferencer(points)[0]['pred_frame_labels']
        matches += [match_segments(video.frame_labels, x, 0.5) for x in (streamed, offline)]
        frames, differing = frames + len(video), differing + int((streamed != offline).sum())
    streamed_f1, offline_f1 = 200 * matches[:, 0] / (matches[:, 0] + matches.sum(axis=1))
    return (
        f'F1@50: stream {streamed_f1:.1f}, offline {offline_f1:.1f}; {differing:,} of {frames:,} '
        f'frames differ; delay {recognizer.delay:.1f} s; {1000 * seconds / frames:.1f} ms a frame'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument('checkpoint')
    parser.add_argument('--split', default='test')
    kinds = ['joined', 'still', 'empty']
    parser.add_argument('--rests', nargs='+', choices=kinds, default=kinds)
    for name in ('min_score', 'min_motion', 'pause'):
        parser.add_argument(f'--{name.replace("_", "-")}', type=float, default=argparse.SUPPRESS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cfg = data_config_from(args).test_dataloader.dataset
    dataset = build_part(DATASETS, {**cfg, 'split': args.split})
    settings = {k: v for k, v in vars(args).items() if k in ('min_score', 'min_motion', 'pause')}
    recognizer = StreamingRecognizer(args.checkpoint, **settings)
    if recognizer.inferencer.predictor.task.labelled == 'frames':
        print(compare_segments(dataset, recognizer))
        return
    print(classify_separately(dataset, recognizer), flush=True)
    for kind in args.rests:
        print(measure(dataset, recognizer, kind), flush=True)


if __name__ == '__main__':
    main()
