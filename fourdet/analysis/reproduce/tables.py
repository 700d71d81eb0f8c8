"""Reads the definitions of result tables, and stores the finished runs that fill them."""

import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fourdet.config.datasets import dataset_configs
from fourdet.config.recipes import CONFIG_ROOT
from fourdet.engine import load_config
from fourdet.errors import FourdetError
from fourdet.io.outputs import as_json
from fourdet.visualization.curves import Measured, plot_costs

from ..result_table import Cell, Mean, ResultTable
from .extras import EXTRAS
from .provenance import settings_digest

SHIPPED_TABLES = CONFIG_ROOT / 'tables.py'
Record = dict[str, Any]
"""One finished run, as it is stored on a line of the results file."""
STALE_MARK = '†'
_ONE_DECIMAL = (
    'accuracy/', 'action_seg/', 'cost/', 'diagnostics/', 'probe/', 'robustness/', 'semantic_seg/',
)  # fmt: skip


@dataclass(frozen=True)
class Stage:
    """A config to train and then test. It starts from the previous stage's weights, if any.

    Attributes:
        config: A config file, or the name of a recipe.
        options: Values that override the config's, by dotted key as in ``--cfg-options``.
        train: If False, the weights are tested without training.
        previous: The stage before this one in its row.
        split: ``'val'`` scores the config's validation data, and ``'test'`` its test split. With
            None, ``validation.groups`` are scored if the config has them, as in ``fourdet test``.
        extras: What to measure besides the config's metrics: any of ``'cost'``, ``'robustness'``
            and ``'best_epoch'``.
    """

    config: str
    options: Mapping[str, Any] = field(default_factory=dict)
    train: bool = True
    previous: 'Stage | None' = None
    split: str | None = None
    extras: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.extras, str) or not set(self.extras) <= EXTRAS.keys():
            raise FourdetError(f'extras must be a list from {list(EXTRAS)}, not {self.extras!r}.')

    def load(self) -> Config:
        cfg = load_config(self.config, self.options)
        if self.split == 'test':
            cfg.validation = None
        elif self.split == 'val':
            _score_validation_data(cfg, self.config)
        elif self.split is not None:
            raise FourdetError(f"split must be 'val' or 'test', not {self.split!r}.")
        return cfg

    @cached_property
    def digest(self) -> str:
        """A hash of the settings, so that tables can share a run and an edited config is rerun."""
        before = self.previous and self.previous.digest
        return settings_digest(self.load(), self.train, before, *sorted(self.extras))


def _score_validation_data(cfg: Config, name: str) -> None:
    """Change a config so that a test reads its validation data, and not its test split."""
    if cfg.get('validation'):  # The Runner then scores these groups by itself.
        return
    splits = {dataset.get('split') for dataset in dataset_configs(cfg.get('val_dataloader'))}
    if not splits or splits & {'test', 'all'}:
        raise FourdetError(
            f'{name} has no validation data apart from its test split. Hold out some training '
            "people, as with --cfg-options 'validation.groups=[2,5]'. If you have already chosen "
            'your settings, give --split test.'
        )
    cfg.test_dataloader, cfg.test_evaluator = cfg.val_dataloader, cfg.val_evaluator
    cfg.test_cfg = cfg.get('test_cfg') or {}


@dataclass(frozen=True)
class Table:
    """A table of results: the stages of each row by its label, and each column's metric.

    Attributes:
        plot: The headings of two columns, a cost and a score, to draw against each other.
    """

    rows: Mapping[str, Sequence[Stage]]
    columns: Mapping[str, str]
    seeds: Sequence[int] = (0, 1, 2)
    task: str = ''
    dataset: str = ''
    plot: Sequence[str] = ()


def read_tables(path: str | Path = SHIPPED_TABLES) -> dict[str, Table]:
    """Read the variable ``tables`` from a Python config file."""
    try:
        tables = Config.fromfile(path, lazy_import=False).to_dict()['tables']
        return {name: _table(**table) for name, table in tables.items()}
    except Exception as error:  # The file is Python, and can fail in any way.
        raise FourdetError(
            f'Cannot read the tables of {path}: {type(error).__name__}: {error}'
        ) from error


def _table(rows: Mapping[str, Any], columns: Mapping[str, str], **rest: Any) -> Table:
    seeds = rest.get('seeds', Table.seeds)
    if not (isinstance(seeds, list | tuple) and seeds and all(isinstance(s, int) for s in seeds)):
        raise ValueError(f'seeds must be a list such as [0, 1, 2], not {seeds!r}')
    if (plot := rest.get('plot')) and (len(plot) != 2 or not set(plot) <= columns.keys()):
        raise ValueError(f'plot must name two of the columns {list(columns)}, not {plot!r}')
    chains: dict[str, list[Stage]] = {}
    for label, row in rows.items():
        if not row:
            raise ValueError(f'the row {label!r} has no recipe')
        chain = chains[str(label)] = []
        for stage in row if isinstance(row, list | tuple) else [row]:
            fields = {'config': stage} if isinstance(stage, str) else stage
            chain.append(Stage(**fields, previous=chain[-1] if chain else None))
    return Table(chains, dict(columns), **rest)


class Results:
    """A JSON Lines file of finished runs. Several processes may append to it at once."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def find(self, stage: Stage, seeds: Sequence[int]) -> list[Record]:
        """Return the stage's finished runs with these seeds."""
        records = self._read()
        return [records[key] for seed in seeds if (key := (stage.digest, seed)) in records]

    def add(self, record: Record) -> None:
        """Append a run. A score that is not finite is stored as null, since JSON has no NaN."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open('ab+', buffering=0) as file:
            file.seek(0)
            ends_line = file.read()[-1:] in (b'', b'\n')  # An editor may drop the last newline.
            file.write((('' if ends_line else '\n') + as_json(record) + '\n').encode())

    def _read(self) -> dict[tuple[str, int], Record]:
        records = {}
        text = self.path.read_text('utf-8-sig', 'replace') if self.path.exists() else ''
        for number, line in enumerate(text.split('\n'), 1):
            if not line.strip():
                continue
            try:
                run = json.loads(line)
                metrics = dict(run['metrics']).items()
                run['metrics'] = {key: math.nan if x is None else float(x) for key, x in metrics}
                run |= {'seed': int(run['seed']), 'minutes': float(run['minutes'])}
                records[run['digest'], run['seed']] = run
            except (ValueError, TypeError, KeyError) as error:
                raise FourdetError(
                    f'Line {number} of {self.path} is not the result of a run ({error!r}). '
                    'Correct or delete the line. The file must be JSON Lines, in UTF-8.'
                ) from error
        return records

    def scores(self, row: Sequence[Stage], metric: str, seeds: Sequence[int]) -> list[float]:
        """Return the metric for each finished seed, from the last stage of the row that has it."""
        for stage in reversed(row):
            records = self.find(stage, seeds)
            values = [run['metrics'][metric] for run in records if metric in run['metrics']]
            if values or not records:  # An earlier stage must not stand in for an unfinished one.
                return values
        return []

    def check_columns(self, table: Table) -> None:
        """Warn of a column that stays empty although every row has a result."""
        if not all(self.find(row[-1], table.seeds) for row in table.rows.values()):
            return
        stages = [stage for row in table.rows.values() for stage in row]
        known = {key for s in stages for run in self.find(s, table.seeds) for key in run['metrics']}
        if unknown := set(table.columns.values()) - known:
            warnings.warn(
                f'No run has the metrics {sorted(unknown)}. The runs have {sorted(known)}.',
                stacklevel=1,
            )

    def minutes(self, stage: Stage, seeds: Sequence[int]) -> str:
        """Format the range of training times, since seeds may have run on different machines."""
        times = sorted(run['minutes'] for run in self.find(stage, seeds))
        return '–'.join(dict.fromkeys(f'{time:.1f}' for time in (times[0], times[-1])))

    def tabulate(
        self, table: Table, is_stale: Callable[[Stage, Record], Any] | None = None
    ) -> ResultTable:
        """Fill the table with the mean and sample standard deviation over the finished seeds.

        Args:
            is_stale: Tells whether a run is out of date. If so, its row is marked with a dagger.
        """
        rows: list[list[Cell]] = []
        for label, row in table.rows.items():
            seeds = [run['seed'] for run in self.find(row[-1], table.seeds)]
            cells = [mean_cell(self.scores(row, key, seeds), key) for key in table.columns.values()]
            timed = [stage for stage in row if stage.train and self.find(stage, seeds)]
            minutes = ' + '.join(self.minutes(stage, seeds) for stage in timed)
            runs = [(stage, run) for stage in row for run in self.find(stage, seeds)]
            if is_stale and any(is_stale(*pair) for pair in runs):
                label += f' {STALE_MARK}'
            rows.append([label, *cells, len(seeds), minutes])
        return ResultTable(['', *table.columns, 'Seeds', 'Minutes'], rows)

    def draw(self, table: Table, path: Path) -> bool:
        """Draw the table's ``plot``, and return whether there was anything to draw.

        Rows with labels such as ``'MSR-Action3D: PPTr'`` get a chart for each text before a colon.
        """
        panels: dict[str, dict[str, Measured]] = {}
        for label, row in table.rows.items() if table.plot else ():
            costs, scores = (self.scores(row, table.columns[x], table.seeds) for x in table.plot)
            if costs and scores:
                title, _, name = label.rpartition(': ')
                point = Measured(Mean(costs).numbers[0], *Mean(scores).numbers)
                panels.setdefault(title, {})[name] = point
        if panels:
            plot_costs(panels, table.plot[0], table.plot[1], path)
        return bool(panels)


def mean_cell(values: Sequence[float], metric: str) -> Mean:
    """Make a cell that shows a metric's values with as many digits as suit it."""
    if metric.endswith('cosine'):
        return Mean(values, '.2f')
    if metric == 'cost/parameters':  # All seeds have the same number.
        return Mean(values[:1], ',.0f')
    return Mean(values, '.1f' if metric.startswith(_ONE_DECIMAL) else '.4g')
