"""Trains and tests the stages that have no result yet."""

import datetime
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.hooks import Hook

import fourdet
from fourdet.checkpoint import to_builtins
from fourdet.config.datasets import dataset_configs
from fourdet.engine import Runner
from fourdet.engine.console import say
from fourdet.engine.hooks.console import say_little
from fourdet.engine.machine import device_name
from fourdet.engine.resume.run_folder import RunFolder
from fourdet.errors import FourdetError
from fourdet.evaluation.splits import split_name
from fourdet.io.atomic import atomic_path

from .extras import EXTRAS, EveryEpochTestHook, numbers_in
from .provenance import FINGERPRINTS
from .tables import Record, Results, Stage
from .trainings import resuming_runner, run_folder


class _Stopwatch(Hook):
    """Records the training time up to the last checkpoint, over any number of restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def seconds(self) -> float:
        return float(self._path.read_text()) if self._path.exists() else 0.0

    def before_train(self, runner: Any) -> None:
        # A run on one core is timed in CPU seconds, so that other programs do not inflate its time.
        is_serial = torch.get_num_threads() == 1 and not runner.train_dataloader.num_workers
        self._clock = time.process_time if is_serial and get_device() == 'cpu' else time.monotonic
        self._start = self._clock() - (self.seconds if runner.iter else 0.0)

    @contextmanager
    def paused(self) -> Iterator[None]:
        start = self._clock()
        yield
        self._start += self._clock() - start

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        with atomic_path(self._path) as temporary:
            temporary.write_text(str(self._clock() - self._start))


@dataclass
class Reproduction:
    """Runs stages, each in its own folder under ``work_dir``, and resumes interrupted ones."""

    results: Results
    work_dir: Path
    data_root: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        self._commit = _commit()  # Read it now, since the checkout may change during a long run.
        self._row = ''
        self._fingerprints: dict[tuple[str, int, str], str] = {}

    def measure(self, stage: Stage, seed: int, row: str = '') -> None:
        """Train and test the stage with this seed, unless it has an up-to-date result."""
        self._row = row
        if earlier := self.results.find(stage, [seed]):
            if not (changed := self.changed_since(stage, earlier[0])):
                return
            say(f'The {changed} has changed, so this is measured again: {self._title(stage, seed)}')
        cfg = self._config(stage, seed)
        cfg.resume, cfg.load_from = False, self._weights(stage, seed)
        runner = Runner.from_cfg(cfg)
        if not stage.train:
            say(self._title(stage, seed), 'Testing')
        metrics = runner.test()
        for extra in stage.extras:
            metrics |= EXTRAS[extra](runner)
        self.results.add(
            {
                'config': stage.config,
                'options': to_builtins(stage.options),
                'digest': stage.digest,
                'after': stage.previous and stage.previous.digest,
                'seed': seed,
                'version': fourdet.__version__,
                'commit': self._commit,
                **{kind: self._fingerprint(stage, seed, kind) for kind in FINGERPRINTS},
                'date': datetime.date.today().isoformat(),
                'device': device_name(get_device()),
                'threads': torch.get_num_threads(),
                'torch': torch.__version__,
                'minutes': round(_Stopwatch(Path(cfg.work_dir, 'seconds')).seconds / 60, 3),
                'split': split_name(runner.test_dataloader.dataset),
                'metrics': numbers_in(metrics),
            }
        )

    def changed_since(self, stage: Stage, run: Record, need_data: bool = True) -> str | None:
        """Return ``'code'`` or ``'data'`` if that has changed since the run, and otherwise None.

        Args:
            need_data: Raise an error if the data is missing. If False, only the code is compared.
        """
        for kind in FINGERPRINTS:
            try:
                if run.get(kind) != self._fingerprint(stage, run['seed'], kind):
                    return kind
            except FourdetError:
                if need_data:
                    raise
        return None

    def _fingerprint(self, stage: Stage, seed: int, kind: str) -> str:
        """The fingerprint of the stage's code or data, combined with those of earlier stages."""
        if (key := (stage.digest, seed, kind)) not in self._fingerprints:
            own = FINGERPRINTS[kind](self._settings(stage, seed))
            before = stage.previous and self._fingerprint(stage.previous, seed, kind)
            self._fingerprints[key] = own if before in (None, own) else f'{before}+{own}'
        return self._fingerprints[key]

    def _weights(self, stage: Stage, seed: int) -> str | None:
        """Return the stage's last checkpoint, training first if it is missing or was deleted."""
        cfg = self._config(stage, seed)
        folder, finished = RunFolder(cfg.work_dir), Path(cfg.work_dir, 'finished')
        if finished.exists() and folder.resumable():
            return str(folder.latest())
        if stage.previous:
            cfg.load_from = self._weights(stage.previous, seed)
        if not stage.train:
            return cfg.get('load_from')
        if finished.exists():
            folder.clear()
            finished.unlink()
        runner = resuming_runner(cfg)
        runner.register_hook(stopwatch := _Stopwatch(Path(cfg.work_dir, 'seconds')))
        if 'best_epoch' in stage.extras:
            runner.register_hook(EveryEpochTestHook(stopwatch.paused))
        runner.train()
        if folder.latest() is None:
            raise FourdetError(
                f'{stage.config} saved no checkpoint in its work directory, so it cannot be tested.'
            )
        finished.touch()
        return str(folder.latest())

    def _config(self, stage: Stage, seed: int) -> Config:
        cfg = self._settings(stage, seed)
        versions = [self._fingerprint(stage, seed, kind) for kind in FINGERPRINTS]
        name = Path(stage.config).stem
        cfg.work_dir = str(run_folder(self.work_dir, name, stage.digest, seed, versions))
        cfg.verbose = self.verbose
        say_little(cfg, self._title(stage, seed))
        return cfg

    def _title(self, stage: Stage, seed: int) -> str:
        is_plain = self._row.strip('`') in ('', stage.config)
        return f'{stage.config}, seed {seed}' + ('' if is_plain else f', for "{self._row}"')

    def _settings(self, stage: Stage, seed: int) -> Config:
        cfg = stage.load()
        # Only the last weights are scored, so validation would only add to the time.
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        cfg.merge_from_dict({'randomness.seed': seed, 'train_cfg.val_begin': 2**31})
        loaders = cfg.get('train_dataloader'), cfg.get('test_dataloader')
        for dataset in (dataset for loader in loaders for dataset in dataset_configs(loader)):
            if self.data_root:
                dataset['data_root'] = self.data_root
            if dataset.keys() & {'shots', 'share'}:  # Each seed draws its own labelled videos.
                dataset.setdefault('subset_seed', seed)
        return cfg


def _commit() -> str:
    """The checkout's commit, with ``-dirty`` if it has changes, or the version if installed."""
    root = Path(fourdet.__file__).parents[1]
    if not ((root / '.git').exists() and (root / 'configs').is_dir()):
        return f'v{fourdet.__version__}'

    def git(*arguments: str) -> str:
        return subprocess.run(['git', *arguments], cwd=root, capture_output=True).stdout.decode()

    changed = git('status', '--porcelain', 'fourdet', 'configs')
    return git('rev-parse', '--short=10', 'HEAD').strip() + ('-dirty' if changed else '')
