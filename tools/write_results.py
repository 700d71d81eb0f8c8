"""Fill the tables of the docs and the READMEs, and model-index.yml, from docs/results.jsonl.

A table of configs/tables.py goes between the lines ``<!-- table: NAME -->`` and ``<!-- end -->``.
``<!-- table: NAME OTHER, only: FOLDER -->`` joins tables that have the same columns, and keeps the
rows whose last recipe is in that folder of configs/. A table's plot goes to docs/images/NAME.png.
"""

import dataclasses
import re
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from fourdet import __version__
from fourdet.analysis.reproduce.tables import STALE_MARK, Record, Results, Stage, Table, read_tables
from fourdet.config.recipes import shipped_configs

ROOT = Path(__file__).resolve().parents[1]
MARKED = re.compile(r'(<!-- table: ([\w ]+?)(?:, only: (\w+))? -->\n).*?(<!-- end -->)', re.DOTALL)
_COLLECTIONS = {
    'p4transformer': 'P4Transformer', 'pst_transformer': 'PST-Transformer', 'pptr': 'PPTr',
    'gats': 'GATS', 'pstnet': 'PSTNet', 'motion_pointnet': 'Motion PointNet', 'mamba4d': 'Mamba4D',
    'uni4d': 'Uni4D', 'mast_pre': 'MaST-Pre', 'uni4d_plus': 'Uni4D+',
    'people': 'People', 'radar': 'Radar gestures', 'demo': 'Synthetic demos',
}  # fmt: skip
_STALE_NOTE = f'{STALE_MARK} Measured with an earlier version, whose defaults were different.'
_INDEX_HEADER = '# Means over seeds, from docs/results.jsonl. Written by tools/write_results.py.\n'


def is_of_earlier_version(stage: Stage, run: Record) -> bool:
    return run['version'] != __version__


def model_index(tables: Mapping[str, Table], results: Results) -> str:
    """OpenMMLab's index of the recipes that were measured as they are shipped."""
    models: dict[str, dict[str, Any]] = {}
    for table in tables.values():
        for row in table.rows.values():
            stage = row[-1]
            runs = results.find(stage, table.seeds)
            if not runs or stage.options or not stage.train or stage.config in models:
                continue
            scores = {k: results.scores([stage], v, table.seeds) for k, v in table.columns.items()}
            metrics = {name: round(statistics.mean(s), 1) for name, s in scores.items() if s}
            metadata = {
                'Training Minutes': round(statistics.median(run['minutes'] for run in runs), 1),
                'Training Resources': ', '.join(sorted({run['device'] for run in runs})),
                'Seeds': len(runs),
                'Measured With': ', '.join(sorted({f'fourdet {run["version"]}' for run in runs})),
            }
            if stage.previous:
                metadata['Starts From'] = stage.previous.config
            models[stage.config] = {
                'Name': stage.config,
                'In Collection': _COLLECTIONS[stage.config.split('/')[0]],
                'Config': shipped_configs()[stage.config].relative_to(ROOT).as_posix(),
                'Metadata': metadata,
                'Results': [{'Task': table.task, 'Dataset': table.dataset, 'Metrics': metrics}],
            }
    collections = [
        {'Name': name, 'README': f'configs/{folder}/README.md'}
        for folder, name in _COLLECTIONS.items()
    ]
    index = {'Collections': collections, 'Models': list(models.values())}
    return _INDEX_HEADER + yaml.safe_dump(index, sort_keys=False)


def pages() -> list[Path]:
    """The files that may hold a table."""
    return [ROOT / 'README.md', *ROOT.glob('docs/*.md'), *ROOT.glob('configs/*/README.md')]


def rows_in(table: Table, folder: str | None) -> Table:
    """The table with only the rows that end in a recipe of this folder, if one is given."""
    prefix = f'{folder}/' if folder else ''
    rows = {label: row for label, row in table.rows.items() if row[-1].config.startswith(prefix)}
    return dataclasses.replace(table, rows=rows)


def generated_files() -> dict[Path, str]:
    """The text that each file should have."""
    tables, results = read_tables(), Results(ROOT / 'docs/results.jsonl')

    def fill(marked: re.Match) -> str:
        opening, names, folder, closing = marked.groups()
        chosen = [rows_in(tables[name], folder) for name in names.split()]
        parts = [results.tabulate(table, is_of_earlier_version).markdown() for table in chosen]
        first, *others = (part.splitlines() for part in parts)
        if any(other[0] != first[0] for other in others):
            raise ValueError(f'The tables {names} differ in their columns.')
        lines = [*first, *(line for other in others for line in other[2:])]
        if any(STALE_MARK in line for line in lines):
            lines += ['', _STALE_NOTE]
        return opening + '\n'.join([*lines, closing])

    texts = {page: MARKED.sub(fill, page.read_text('utf-8')) for page in pages()}
    return {**texts, ROOT / 'model-index.yml': model_index(tables, results)}


if __name__ == '__main__':
    for path, text in generated_files().items():
        path.write_text(text, 'utf-8')
    for name, table in read_tables().items():
        Results(ROOT / 'docs/results.jsonl').draw(table, ROOT / f'docs/images/{name}.png')
