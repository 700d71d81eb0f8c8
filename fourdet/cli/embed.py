"""Compute a feature vector for each recording, for searching or clustering."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator

from .inputs import (
    add_input_arguments,
    columns_of,
    each_result,
    inferencer_and_inputs,
    note_columns,
    print_warnings,
    report,
    require_suffix,
    write_csv,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument(
        '--out',
        metavar='FILE',
        default='features.npz',
        help='the .npz, .npy or .csv file to write (default: features.npz)',
    )
    parser.add_argument(
        '--whole',
        action='store_true',
        help='compute one feature for each whole input, without cutting it at its pauses',
    )


def run(args: argparse.Namespace) -> None:
    require_suffix(args.out, '.npz', '.npy', '.csv')
    inferencer, inputs = inferencer_and_inputs(args)
    errors: list[str] = []

    def embed(name: str) -> list[dict]:
        return inferencer.embed(name, args.batch_size, whole=args.whole)

    rows = [row for _, row in each_result(embed, inputs, errors)]
    print_warnings(rows)
    features = [row['feature'] for row in rows if 'feature' in row]
    if rows and args.out.endswith('.csv'):
        _write_table(rows, args.out)
    elif features:
        _write_arrays(rows, inputs, args.out)
    if features:
        width, gap = len(features[0]), inferencer.reader.split_gap
        unit = f'each piece between pauses of more than {gap} frames (see --whole)'
        if args.whole or gap is None:
            unit = 'each whole input (see --split-gap)'
        unit += ' and each subject' if inferencer.scene else ''
        count = '1 feature' if len(features) == 1 else f'{len(features):,} features'
        print(f'Wrote {args.out}: {count} of {width} numbers, one for {unit}.')
    elif not errors:
        print(f'No subject was found in any input, so {args.out} was not written.')
    report(errors)


def _cells(row: dict) -> dict:
    """Return a row's table cells, leaving out its feature and joining its notes into text."""
    return {key: x for key, x in row.items() if key not in ('feature', 'scale')} | note_columns(row)


def _write_table(rows: list[dict], out: str) -> None:
    table = [_cells(row) for row in rows]
    for cells, row in zip(table, rows, strict=True):
        cells |= {f'feature_{n}': float(x) for n, x in enumerate(row.get('feature', ()))}
    write_csv(table, columns_of(table), out)


def _write_arrays(rows: list[dict], inputs: list[str], out: str) -> None:
    """Write the features as an array with one row for each.

    An ``.npz`` file lists the refused inputs separately. An ``.npy`` file cannot hold names, so it
    gets a row of NaN for each missing feature, which keeps the rows in line with the inputs.
    """
    import numpy as np

    from fourdet.io.atomic import atomic_path
    from fourdet.io.outputs import FEATURES_MARK

    features = np.stack([row['feature'] for row in rows if 'feature' in row])
    if out.endswith('.npy'):
        missing = np.full_like(features[0], np.nan)
        features = np.stack([row.get('feature', missing) for row in _aligned(rows, inputs)])
    answered = [_cells(row) for row in rows if 'feature' in row]
    arrays: dict = {key: [row.get(key, '') for row in answered] for key in columns_of(answered)}
    if refused := [_cells(row) for row in rows if 'refused' in row]:
        arrays['refused_input'] = [row['input'] for row in refused]
        arrays['refused'] = [row['refused'] for row in refused]
    with atomic_path(out) as temporary, temporary.open('wb') as stream:
        if out.endswith('.npy'):
            np.save(stream, features)
            stream.write(FEATURES_MARK)
        else:
            np.savez(stream, features=features, **arrays)


def _aligned(rows: list[dict], inputs: list[str]) -> Iterator[dict]:
    """Yield each input's rows, or one empty row if it has none. An input may be given twice."""
    by_input, times = defaultdict(list), Counter(inputs)
    for row in rows:
        by_input[row['input']].append(row)
    for name in inputs:
        yield from by_input[name][: len(by_input[name]) // times[name]] or [{}]
