"""Train and test every row of a table of results, with several seeds.

If you stop the command, run it again to continue where it left off.
"""

import argparse
import dataclasses
import sys
from functools import partial
from pathlib import Path

from fourdet.errors import FourdetError

from .common import add_table_argument, add_verbose_argument
from .output import save_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'table', nargs='?', help="the table's name. Leave it out to list the tables"
    )
    parser.add_argument(
        '--tables',
        metavar='FILE.py',
        help='a file that defines your own tables (default: the tables that come with fourdet)',
    )
    parser.add_argument(
        '--seeds', type=int, nargs='+', help="the seeds to run (default: the table's)"
    )
    parser.add_argument(
        '--rows', nargs='+', metavar='TEXT', help='run only the rows whose label contains this text'
    )
    parser.add_argument(
        '--data-root', help="the dataset's folder, or the folder above it (default: data)"
    )
    parser.add_argument(
        '--work-dir',
        default='work_dirs/reproduce',
        help='the folder for all the runs (default: %(default)s)',
    )
    parser.add_argument(
        '--results',
        metavar='FILE.jsonl',
        help='the file that collects the results (default: results.jsonl in the work directory)',
    )
    parser.add_argument(
        '--show', action='store_true', help='print the results so far, without running anything'
    )
    add_table_argument(parser)
    add_verbose_argument(parser)


def run(args: argparse.Namespace) -> None:
    from fourdet.analysis.reproduce.runs import Reproduction
    from fourdet.analysis.reproduce.tables import SHIPPED_TABLES, STALE_MARK, Results, read_tables

    tables = read_tables(args.tables or SHIPPED_TABLES)
    if args.table is None:
        for name, table in tables.items():
            print(name, *table.rows, sep='\n  ')
        return
    if args.table not in tables:
        raise FourdetError(f'There is no table {args.table!r}. Choose from {", ".join(tables)}.')
    table = tables[args.table]
    for text in args.rows or ():
        if not any(text in label for label in table.rows):
            raise FourdetError(
                f'--rows {text!r} matches no row of {args.table}. Its rows are {list(table.rows)}.'
            )
    rows = {k: v for k, v in table.rows.items() if any(text in k for text in args.rows or [''])}
    table = dataclasses.replace(table, rows=rows, seeds=sorted(set(args.seeds or table.seeds)))

    results = Results(args.results or Path(args.work_dir, 'results.jsonl'))
    results.tabulate(table)  # Reads every config, so that a mistake shows before hours of work.
    reproduction = Reproduction(results, Path(args.work_dir), args.data_root, args.verbose)
    if not args.show:
        try:
            for seed in table.seeds:
                for label, row in table.rows.items():
                    for stage in row:
                        reproduction.measure(stage, seed, label)
        except KeyboardInterrupt as interrupt:
            if not interrupt.args:  # Otherwise the training run has already said how to continue.
                print('Stopped. To continue, run the same command again.', file=sys.stderr)
            raise
    results.check_columns(table)
    filled = results.tabulate(table, partial(reproduction.changed_since, need_data=False))
    print(text := filled.markdown())
    if f' {STALE_MARK} |' in text:
        print(
            f'{STALE_MARK} The code or the data has changed since this row was measured. To '
            'measure it again, run this command without --show.'
        )
    save_tables(filled, args)
    if results.draw(table, plot := Path(args.work_dir, f'{args.table}.png')):
        print(f'Wrote {plot}')
