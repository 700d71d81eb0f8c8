"""What a table of results is made of. ``docs/recipes.md`` describes the file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fourdet.checkpoint.sources import shipped_weights
from fourdet.config.recipes import CONFIG_ROOT
from fourdet.engine import load_config
from fourdet.errors import FourdetError

SHIPPED_TABLES = CONFIG_ROOT / 'tables.py'
# The keys that can decide a score. The default hooks, which log and save, cannot.
_SCORE_KEYS = (
    'model', 'train_dataloader', 'test_dataloader', 'test_evaluator', 'optim_wrapper',
    'param_scheduler', 'train_cfg', 'custom_hooks', 'validation', 'load_from',
)  # fmt: skip


@dataclass(frozen=True)
class Stage:
    """A recipe that is trained and then tested, from the weights of the stage before it, if any.

    Attributes:
        options: Values by dotted key, as for ``--cfg-options``.
        train: False tests the weights as they are.
    """

    config: str
    options: Mapping[str, Any] = field(default_factory=dict)
    train: bool = True
    previous: 'Stage | None' = None

    def load(self) -> Config:
        return load_config(self.config, self.options)

    @cached_property
    def digest(self) -> str:
        """A hash of the settings, so that tables share a run and an edited recipe runs anew."""
        cfg = self.load().to_dict()
        for loader in filter(None, map(cfg.get, ('train_dataloader', 'test_dataloader'))):
            loader.pop('num_workers', None)
            loader.pop('persistent_workers', None)
        settings = [cfg.get(key) for key in _SCORE_KEYS]
        settings += [self.train, self.previous and self.previous.digest]
        if cfg.get('auto_scale_lr'):
            settings.append(cfg['auto_scale_lr'])
        start = str(cfg.get('load_from') or '')
        if (weights := shipped_weights().get(start, Path(start).expanduser())).is_file():
            settings.append(hashlib.sha256(weights.read_bytes()).hexdigest())
        text = json.dumps(settings, sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Table:
    """Rows of stages by their label, and metrics by their column's heading."""

    rows: Mapping[str, Sequence[Stage]]
    columns: Mapping[str, str]
    seeds: Sequence[int] = (0, 1, 2)
    task: str = ''
    dataset: str = ''


def read_tables(path: str | Path = SHIPPED_TABLES) -> dict[str, Table]:
    """The ``tables`` of a Python config file, by name."""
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
    chains: dict[str, list[Stage]] = {}
    for label, row in rows.items():
        if not row:
            raise ValueError(f'the row {label!r} has no recipe')
        chain = chains[str(label)] = []
        for stage in row if isinstance(row, list | tuple) else [row]:
            fields = {'config': stage} if isinstance(stage, str) else stage
            chain.append(Stage(**fields, previous=chain[-1] if chain else None))
    return Table(chains, dict(columns), **rest)
