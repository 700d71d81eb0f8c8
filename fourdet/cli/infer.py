"""Predict the classes of recordings, of their frames or of their points, from a checkpoint."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError

from .drawing import add_vertical_argument
from .inputs import add_input_arguments, inferencer_and_inputs, require_suffix, write_csv

_SEGMENT = ('start', 'end', 'start_frame', 'end_frame')
_PREDICTION = ('pred_class', 'pred_label', 'pred_score')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument('--json', action='store_true', help='print a list, one object an input')
    parser.add_argument('--out', metavar='FILE', help='also write the results, as .json or .csv')
    parser.add_argument('--show-dir', metavar='DIR', help='for a picture of each prediction')
    add_vertical_argument(parser)


def run(args: argparse.Namespace) -> None:
    require_suffix(args.out, '.json', '.csv')
    inferencer, inputs = inferencer_and_inputs(args)
    results, faults = [], []
    for number, name in enumerate(inputs, 1):
        try:
            results += inferencer(name, args.batch_size)
        except FourdetError as error:  # One bad file must not cost the others' results.
            faults.append(str(error))
            continue
        if not args.json:
            print(*_lines(results[-1]), sep='\n', flush=True)
        if args.show_dir:
            stem = re.sub(r'[^\w.-]+', '_', Path(name).name)[-100:]
            _show(
                inferencer, results[-1], Path(args.show_dir) / f'{number}_{stem}.png', args.vertical
            )
    if results:
        _write(results, args)
    if faults:
        raise FourdetError('\n'.join(dict.fromkeys(faults)))


def _write(results: list[dict], args: argparse.Namespace) -> None:
    from fourdet.checkpoint import atomic_path

    if args.json:
        print(_as_json(results))
    if args.out and args.out.endswith('.json'):
        with atomic_path(args.out) as temporary:
            temporary.write_text(_as_json(results) + '\n')
    elif args.out:
        columns = list(next(_rows(results[0])))
        write_csv((row for result in results for row in _rows(result)), columns, args.out)


def _as_json(results: list[dict]) -> str:
    return json.dumps(results, default=lambda array: array.tolist())


def _lines(result: dict) -> Iterator[str]:
    def answer(prediction: dict) -> str:
        return f'{prediction["pred_class"]} ({prediction["pred_score"]:.0%})'

    yield f'{result["input"]}:' + (f' {answer(result)}' if 'pred_class' in result else '')
    segments = result.get('segments', ())
    for segment in segments if len(segments) > 1 or 'pred_class' not in result else ():
        yield f'  {segment["start"]:8.2f} to {segment["end"]:8.2f} s  {answer(segment)}'
    counts = Counter(x for frame in result.get('pred_point_labels', ()) for x in frame.tolist())
    for label, count in counts.most_common():
        yield f'  {count:>12,} points  {_class_name(result, label) or "(not finite, or left out)"}'


def _class_name(result: dict, label: int) -> str:
    names = result['classes']
    return '' if label < 0 else names[label] if label < len(names) else str(label)


def _rows(result: dict) -> Iterator[dict]:
    """One for each point, each segment, or else the whole input."""
    source = {'input': result['input']}
    if 'pred_point_labels' not in result:
        for part in result.get('segments', [result]):
            yield source | {key: part[key] for key in (*_SEGMENT, *_PREDICTION) if key in part}
        return
    for frame, labels in zip(result['frames'], result['pred_point_labels'], strict=True):
        for point, label in enumerate(labels.tolist()):
            prediction = {'pred_class': _class_name(result, label), 'pred_label': label}
            yield source | {'frame': frame, 'point': point} | prediction


def _show(inferencer: Any, result: dict, path: Path, vertical: str | None) -> None:
    from fourdet.visualization import plot_clip, plot_timeline

    classes, title = inferencer.model.classes, result['input']
    if 'pred_frame_labels' in result:
        return plot_timeline(result['pred_frame_labels'], path, classes=classes, title=title)
    recording = inferencer.reader.read(title)
    video, labels = recording.video, None
    if 'pred_class' in result:
        title = next(_lines(result))
    else:
        frames = enumerate(result['pred_point_labels'])
        labels = [every[recording.input_rows[video.rows(frame)]] for frame, every in frames]
    plot_clip(list(video), path, labels=labels, classes=classes, title=title, vertical=vertical)
