"""Streams a config's test videos, with constructed idle stretches between them, on one core.

python tools/benchmarks/stream.py CONFIG CHECKPOINT [--split val]

In a still stretch, the last pose of one video and then the first of the next are held, with fresh
noise and lost points in every frame. In an empty one nobody is in view.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import torch

from fourdet.apis import StreamingRecognizer
from fourdet.cli.common import add_data_arguments, data_config_from
from fourdet.registry import DATASETS, build_part

NOISE = 0.01  # Of the subject's size.


def idle_frames(pose: np.ndarray, count: int, kind: str, rng) -> Iterator[np.ndarray]:
    size = np.median(np.linalg.norm(pose[:, :3] - pose[:, :3].mean(axis=0), axis=1))
    for _ in range(count):
        frame = pose[rng.random(len(pose)) < (0.9 if kind == 'still' else 0)]
        frame[:, :3] += rng.normal(0, NOISE * size, (len(frame), 3))
        yield frame


def measure(dataset, recognizer: StreamingRecognizer, kind: str) -> str:
    rng, fps = np.random.default_rng(0), recognizer.inferencer.reader.fps
    truth, events, seconds = [], [], []
    recognizer.reset()
    for position in rng.permutation(len(dataset.videos)):
        video = dataset.load_video(position)
        before, after = (rng.uniform(1, 2, 2) * fps).astype(int)
        start = (len(seconds) + before) / fps
        truth.append((start, start + len(video) / fps, dataset.videos[position].label))
        for frame in (
            *idle_frames(video[0], before, kind, rng),
            *video,
            *idle_frames(video[-1], after, kind, rng),
        ):
            began = time.perf_counter()
            answer = recognizer.push(frame)
            seconds.append(time.perf_counter() - began)
            events += [answer] if answer['final'] else []
    found, in_idle = set(), 0
    for event in events:
        met = [x for x in truth if x[0] <= event['end'] and event['start'] < x[1]]
        found |= set([x for x in met if x[2] == event['pred_label']][:1])
        in_idle += not met
    minutes, ms = len(seconds) / fps / 60, 1000 * np.array(seconds)
    return (
        f'{kind}: {len(found)} of {len(truth)} actions found ({len(found) / len(truth):.1%}) in '
        f'{minutes:.1f} minutes; {(len(events) - len(found)) / minutes:.2f} false alarms a minute, '
        f'{in_idle / minutes:.2f} in idle stretches; ms a frame: mean {ms.mean():.1f}, '
        f'99% {np.percentile(ms, 99):.1f}, most {ms.max():.1f}'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument('checkpoint')
    parser.add_argument('--split', default='test')
    for name in ('min_score', 'min_motion', 'pause'):
        parser.add_argument(f'--{name.replace("_", "-")}', type=float, default=argparse.SUPPRESS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cfg = data_config_from(args).test_dataloader.dataset
    dataset = build_part(DATASETS, {**cfg, 'split': args.split})
    settings = {k: v for k, v in vars(args).items() if k in ('min_score', 'min_motion', 'pause')}
    recognizer = StreamingRecognizer(args.checkpoint, **settings)
    for kind in ('still', 'empty'):
        print(measure(dataset, recognizer, kind), flush=True)


if __name__ == '__main__':
    main()
