"""What the commands that run a checkpoint on recordings share."""

import argparse
import atexit
import csv
import gc
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError

from .common import (
    add_checkpoint_arguments,
    add_reader_arguments,
    positive,
    reader_settings_from,
)

_NOTES = ('warnings', 'refused')


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        'inputs', nargs='+', metavar='INPUT', help='a recording, or a folder of recordings'
    )
    parser.add_argument('--device', default='cpu', help='such as cuda (cpu)')
    parser.add_argument('--batch-size', type=positive, default=8, help='clips at a time (8)')
    add_scene_arguments(parser, 'and answer for each')
    add_check_arguments(parser)
    add_reader_arguments(parser, "These replace the checkpoint's settings.")


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """The way to go on when an input is refused."""
    parser.add_argument(
        '--insist', action='store_true', help='answer even for input that is clearly wrong'
    )


def add_scene_arguments(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        '--scene',
        action=argparse.BooleanOptionalAction,
        help=f"find the subjects in a fixed sensor's whole view, {purpose}",
    )
    parser.add_argument(
        '--empty-scene', metavar='FILE', help='that view without subjects; implies --scene'
    )


def scene_from(args: argparse.Namespace) -> dict[str, Any]:
    """Those of :func:`add_scene_arguments` that were given, as an inferencer takes them."""
    return {name: x for name in ('scene', 'empty_scene') if (x := getattr(args, name)) is not None}


def dataset_scene_from(args: argparse.Namespace) -> dict[str, Any]:
    """The same as a dataset's settings, of which there are none without the scene stage."""
    from fourdet.runtime.subjects import scene_settings

    if scene_settings(args.scene, empty_scene=args.empty_scene) is None:
        return {}
    if args.empty_scene is None:
        return {'scene': True}
    empty_scene, folder = (Path(x).expanduser().resolve() for x in (args.empty_scene, args.folder))
    if not empty_scene.exists():
        raise FourdetError(f'The empty scene {args.empty_scene} does not exist.')
    if empty_scene.is_relative_to(folder):  # It then moves with --data-root.
        empty_scene = empty_scene.relative_to(folder)
    return {'scene': True, 'empty_scene': empty_scene.as_posix()}


def _unfreeze_for_triton() -> None:
    """It reports what is left at exit as leaks. Without it, leaving all saves a second."""
    if 'triton' in sys.modules:
        gc.unfreeze()


@contextmanager
def _quick_imports() -> Iterator[None]:
    """Keep the garbage collector away from the many objects that imports make, and never free."""
    if 'torch' in sys.modules:  # The command was called from a program, whose objects these are.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(_unfreeze_for_triton)
        gc.enable()


@_quick_imports()
def inferencer_and_inputs(args: argparse.Namespace) -> tuple[Any, list[str]]:
    """The checkpoint's inferencer, and the recordings that the arguments name."""
    from fourdet.io.discovery import find_recordings, lists_recordings
    from fourdet.io.outputs import check_output_folder
    from fourdet.runtime import Inferencer

    reader, options = reader_settings_from(args), scene_from(args) | {'insist': args.insist}
    inferencer = Inferencer(args.checkpoint, args.device, args.imports, reader, **options)
    inputs, out = [], args.out and Path(args.out).resolve()
    for name in args.inputs:
        path = Path(name).expanduser()
        found = find_recordings(path, inferencer.reader.source) if path.is_dir() else {}
        others = [x for x in found if not (lists_recordings(x, path) or x.resolve() == out)]
        inputs += list(map(str, others)) if others and path not in found else [name]
    if (
        out
        and out.suffix != '.json'
        and any(other != out for other in out.parent.glob(f'*{out.suffix}'))
    ):
        check_output_folder(out.parent, inputs)  # It would become one more frame.
    return inferencer, inputs


def each_result(
    answer: Callable[[str], list[dict]], inputs: Sequence[str], errors: list[str]
) -> Iterator[tuple[int, dict]]:
    """The results, with their input's number from 1.

    The message of an unreadable input is added to ``errors``, and so are the reasons for refusals.
    """
    from fourdet.runtime.screening import InputWarning

    for number, name in enumerate(inputs, 1):
        try:
            if not Path(name).expanduser().exists():
                raise FourdetError(f'There is no file or folder {name}.')
            with warnings.catch_warnings():
                warnings.simplefilter('ignore', InputWarning)  # The results have them.
                results = answer(name)
        except FourdetError as error:
            errors.append(str(error))
            continue
        errors += [text for result in results for text in notes_in(result, 'refused')]
        yield from ((number, result) for result in results)


def notes_in(result: Mapping[str, Any], key: str) -> list[str]:
    """The ``'warnings'`` or the reasons why it was ``'refused'``, of a result and its subjects."""
    return [text for part in (result, *result.get('subjects', ())) for text in part.get(key, ())]


def note_columns(result: Mapping[str, Any]) -> dict[str, str]:
    """The ``warnings`` and ``refused`` that a result or a subject has, as cells of a table."""
    return {key: ' '.join(result[key]) for key in _NOTES if key in result}


def columns_of(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """The keys of all the rows, in the order of the fullest one, and with the notes last."""
    keys = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    return sorted(keys, key=lambda key: key in _NOTES)


def print_warnings(results: Iterable[Mapping[str, Any]]) -> None:
    """Print each of the results' warnings once, to standard error."""
    for text in dict.fromkeys(x for result in results for x in notes_in(result, 'warnings')):
        print(f'warning: {text}', file=sys.stderr)


def report(errors: Sequence[str]) -> None:
    """End with the errors of :func:`each_result`, once the other results are written."""
    if errors:
        raise FourdetError('\n'.join(dict.fromkeys(errors)))


def require_suffix(path: str | None, *suffixes: str) -> None:
    """Refuse an output's name before the work, and not after it."""
    if path is not None and Path(path).suffix not in suffixes:
        raise FourdetError(f'End {path} with {" or ".join(suffixes)}.')


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], path: str) -> None:
    """Write a table in which a spreadsheet takes no name for a formula."""
    from fourdet.io.atomic import atomic_path

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.startswith(('=', '+', '-', '@', '\t', '\r'))
        return f"'{cell}" if risky else cell

    with atomic_path(path) as temporary, temporary.open('w', encoding='utf-8-sig', newline='') as f:
        writer = csv.writer(f, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([inert(row.get(column, '')) for column in columns] for row in rows)
