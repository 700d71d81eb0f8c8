"""Scores the stream on an assembly line, where a worker reaches into boxes without pausing.

python tools/benchmarks/assembly.py DATA WORK_DIR

DATA holds the radar recordings of Kaynak, Kaynak and Kusiak (2026), and a `manifest.csv` with the
reaches. For each recording, `fourdet init` gets the others, and its config is trained unedited.
The recording is then streamed with the default settings. A box that only this recording has is
untaught, so its reaches should be reported as unknown. A finished training is not repeated.
"""

import argparse
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from fourdet.apis import StreamingRecognizer
from fourdet.evaluation.events import EventTally
from fourdet.labels import UNKNOWN
from fourdet.spec.segment import Segment


def train_without(recording: str, data: Path, work_dir: Path) -> Path:
    config = work_dir / f'without_{Path(recording).stem}.py'
    folder, fourdet = config.with_suffix(''), [sys.executable, '-m', 'fourdet']
    if not config.exists():
        options = ['--task', 'classification', '--exclude', recording, '--out', str(config)]
        subprocess.run([*fourdet, 'init', str(data), *options], check=True)
    options = ['--work-dir', str(folder), '--resume']
    subprocess.run([*fourdet, 'train', str(config), *options], check=True)
    return folder


def overlapped(reaches: pd.DataFrame, events: list[dict]) -> int:
    """Count the reaches that at least one of the events overlaps."""
    return sum(
        any(x['start'] < reach.end and x['end'] > reach.start for x in events)
        for reach in reaches.itertuples()
    )


def score(model: Path, path: Path, reaches: pd.DataFrame) -> dict:
    stream = StreamingRecognizer(model)
    classes, recording = stream.inferencer.spec.classes, stream.inferencer.reader.read(path)
    began = time.process_time()
    events = list(stream.replay(recording))
    load = (time.process_time() - began) / np.ptp(recording.video.timestamps)
    named = [event for event in events if event['pred_class'] != UNKNOWN]
    unknown = [event for event in events if event['pred_class'] == UNKNOWN]
    is_taught, tally = reaches.label.isin(classes), EventTally()
    tally.add(
        [Segment(x['start'], x['end'], label=x['pred_label']) for x in named],
        [
            Segment(x.start, x.end, label=classes.index(x.label))
            for x in reaches[is_taught].itertuples()
        ],
        idle_seconds=0,
        given_at=[event['given_at'] for event in named],
    )
    counts = tally.at(0)
    return {
        'recording': path.name,
        'taught': counts['actions'],
        'found': counts['found'],
        'other named events': len(named) - counts['found'],
        'median delay': round(counts['median_delay'], 2),
        'untaught': int((~is_taught).sum()),
        'given a name': overlapped(reaches[~is_taught], named),
        'called unknown': overlapped(reaches[~is_taught], unknown),
        'unknown events': len(unknown),
        '% of a core': round(100 * load, 1),
    }


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path)
    parser.add_argument('work_dir', type=Path)
    args = parser.parse_args()
    args.work_dir.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter('ignore')  # Hide the warnings about input unlike the training data.
    rows = [
        score(train_without(str(name), args.data, args.work_dir), args.data / str(name), reaches)
        for name, reaches in pd.read_csv(args.data / 'manifest.csv').groupby('path')
    ]
    print(pd.DataFrame(rows).to_string(index=False))
