"""MMEngine's Runner, with total batch sizes, CPU process groups and safe checkpoints."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmengine.runner
import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.model import is_model_wrapper
from torch import nn

from fourdet.checkpoint import atomic_path, load_weights, plain, read_checkpoint, require_fit
from fourdet.errors import FourdetError

from . import loaders
from .config import require_keys
from .distributed import init_gloo
from .hooks.preflight import accumulation_advice
from .pretrained import changed_settings, load_pretrained
from .schedule import replay_schedule, schedule_of

_OWN_HOOKS = {
    'reseed': {'type': 'ReseedHook'},
    'preflight': {'type': 'PreflightHook'},
    'runtime_info': {'type': 'LossReadingHook'},
    'checkpoint_format': {'type': 'CheckpointFormatHook'},
}
_STARTED: Counter[str] = Counter()


class Runner(mmengine.runner.Runner):
    """Runs a fourdet config: ``Runner.from_cfg(cfg).train()`` or ``.test()``."""

    _train_dataloader: Any
    _val_dataloader: Any
    _test_dataloader: Any
    _val_loop: Any
    _test_evaluator: Any
    _load_from: str | None
    _has_loaded: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._fit_loaders_to_rank()

    @classmethod
    def from_cfg(cls, cfg: Any) -> 'Runner':
        """Build a runner. Its ``work_dir`` defaults to ``work_dirs/<config name>``."""
        cfg = cfg.copy() if hasattr(cfg, 'filename') else mmengine.Config(dict(cfg))
        require_keys(cfg, 'model')
        cfg.setdefault('work_dir', str(Path('work_dirs') / Path(cfg.filename or 'run').stem))
        if cfg.get('resume'):  # The file that a part started from may be gone by now.
            cfg.model = plain(cfg.model, without=['init_cfg'])
        return super().from_cfg(cfg)

    @property
    def bare_model(self) -> Any:
        """The model without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def accumulation(self) -> int:
        """The batches that make one optimiser step."""
        return self.cfg.get('optim_wrapper', {}).get('accumulative_counts', 1)

    def _fit_loaders_to_rank(self) -> None:
        train, val, test = self._train_dataloader, self._val_dataloader, self._test_dataloader
        if validation := self.cfg.get('validation'):
            groups = validation['groups']
            groups = groups if isinstance(groups, list | tuple) else [groups]
            self.logger.info(f'Validating on groups {groups}; the test split is not read.')
            train, test, evaluator = loaders.hold_out(groups, train, test, self._test_evaluator)
            val, self._val_loop = test, self._val_loop or {}
            self._val_evaluator = self._test_evaluator = evaluator
        if isinstance(train, dict):
            self._train_dataloader = loaders.for_training(train, self.accumulation)
        if isinstance(val, dict):
            self._val_dataloader = loaders.for_evaluation(val)
        if isinstance(test, dict):
            self._test_dataloader = loaders.for_evaluation(test)

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict) and 'sampler' in dataloader:
            dataloader = loaders.clamp_batch(dataloader)
        return mmengine.runner.Runner.build_dataloader(dataloader, *args, **kwargs)

    def setup_env(self, env_cfg: dict) -> None:
        if self.distributed and not is_distributed() and get_device() == 'cpu':
            dist_cfg = env_cfg.get('dist_cfg', {})
            init_gloo(self.launcher, dist_cfg.get('port'), dist_cfg.get('timeout'))
        super().setup_env(env_cfg)
        # MMEngine finds a run's logger and messages by its timestamp, to the second.
        _STARTED[self._timestamp] += 1
        if (count := _STARTED[self._timestamp]) > 1:
            self._timestamp += f'_{count}'

    def set_randomness(
        self, seed: int | None, diff_rank_seed: bool = False, deterministic: bool = False
    ) -> None:
        # The ranks must shuffle alike. ReseedHook gives each its own numbers in every step.
        super().set_randomness(seed, False, deterministic)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> Any:
        if self.distributed and model_wrapper_cfg is None and get_device() == 'cpu':
            model_wrapper_cfg = {
                'device_ids': None,
                'broadcast_buffers': False,
                'find_unused_parameters': self.cfg.get('find_unused_parameters', False),
            }
        return super().wrap_model(model_wrapper_cfg, model)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {**_OWN_HOOKS, **(hooks or {})}
        switched_off = [name for name in _OWN_HOOKS if hooks[name] is None]
        super().register_default_hooks({k: v for k, v in hooks.items() if k not in switched_off})

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        def quiet(record: logging.LogRecord) -> bool:  # MMEngine logs a line for each parameter.
            return not any(part in str(record.msg) for part in ('options --', 'requires_grad='))

        self.logger.addFilter(quiet)
        try:
            return super().build_optim_wrapper(optim_wrapper)
        finally:
            self.logger.removeFilter(quiet)

    def _build_param_scheduler(self, scheduler: Any, optim_wrapper: Any) -> Any:
        def is_reached(phase: Any) -> bool:  # A trial run may end during the warm-up.
            if not isinstance(phase, dict) or not phase.get('begin'):
                return True
            by_epoch = phase.get('by_epoch', True)
            return phase['begin'] < (self.max_epochs if by_epoch else self.max_iters)

        phases = scheduler if isinstance(scheduler, Sequence) else [scheduler]
        return super()._build_param_scheduler(list(filter(is_reached, phases)), optim_wrapper)

    def _maybe_compile(self, target: str) -> None:
        # MMEngine would compile the whole step, whose data samples and logging break the graph.
        options = self.cfg.get('compile')
        if options in (None, False):
            return
        model = self.bare_model
        method = model.traced_method if target == 'train_step' else 'output'
        if method not in vars(model):
            options = options if isinstance(options, dict) else {}
            setattr(model, method, torch.compile(getattr(model, method), **options))
            self.logger.info('Compiling the model: the first steps will be slow.')

    def train(self) -> nn.Module:
        """Load or resume as the config says, and train."""
        present = {kind.__name__ for hook in self.hooks for kind in type(hook).__mro__}
        for name, module in self.bare_model.named_modules():
            hook = getattr(module, 'required_hook', None)
            if hook and hook not in present:
                raise FourdetError(
                    f"Nothing updates model.{name}. Add dict(type='{hook}') to custom_hooks."
                )
        if self._resume and self._load_from is None:
            self._load_from = self._latest_checkpoint()
        if self.cfg.get('needs_pretrained') and self._load_from is None:
            self.logger.warning(
                'This recipe is meant to start from pre-trained weights, and starts from random '
                'ones. Give --load-from CHECKPOINT.'
            )
        try:
            return super().train()
        except torch.OutOfMemoryError as error:
            advice = accumulation_advice(self, self.train_dataloader.batch_size // 2)
            raise FourdetError(f'The batch does not fit in memory. {advice}') from error

    def _latest_checkpoint(self) -> str:
        pointer = Path(self.work_dir) / 'last_checkpoint'
        if not pointer.is_file():
            raise FourdetError(
                f'There is no checkpoint to resume from in {self.work_dir}. Give the '
                "run's --work-dir, or --resume CHECKPOINT, or start without --resume."
            )
        named = Path(pointer.read_text().strip())
        moved = pointer.with_name(named.name)
        return str(moved if moved.is_file() else named)

    def load_or_resume(self) -> None:
        """Before training, ``load_from`` means pre-trained weights; a test needs all to fit."""
        training = isinstance(self._train_loop, mmengine.runner.BaseLoop)
        if training and self._load_from and not (self._resume or self._has_loaded):
            load_pretrained(self.bare_model, self._read(self._load_from), self._load_from)
            self._has_loaded = True
        super().load_or_resume()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """Go on from a checkpoint. If the config's schedule has changed, the config's holds."""
        stored, wanted = (
            read_checkpoint(filename)['meta'].get('schedule', {}),
            schedule_of(self.cfg),
        )
        changed = [key for key in stored if stored[key] != wanted.get(key)]
        if not changed:
            return super().resume(filename, *args, **kwargs)
        for key in changed:
            self.logger.warning(f'{key} was {stored[key]} and is now {wanted.get(key)}.')
        self.logger.warning("Resuming on the config's schedule, at the same epoch.")
        with replay_schedule(self):
            super().resume(filename, resume_param_scheduler=False)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Load all weights from a file that is read as data. Any mismatch is an error."""
        checkpoint = self._read(filename)
        load_weights(self.bare_model, checkpoint['state_dict'], filename)
        self._has_loaded = True
        self.logger.info(f'Loaded all {len(checkpoint["state_dict"])} tensors of {filename}')
        return checkpoint

    def _read(self, filename: str) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        if self._resume and 'optimizer' not in checkpoint:
            raise FourdetError(f'{filename} holds no training state to resume. Use --load-from.')
        stored = checkpoint['meta'].get('model')
        require_fit(changed_settings(stored, self.cfg.get('model'), 'backbone'), filename)
        for change in changed_settings(stored, self.cfg.get('model'), 'embedder'):
            self.logger.warning(f'{filename}: {change}. The config wins.')
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        """Write a checkpoint whole or not at all."""
        with atomic_path(Path(out_dir) / filename) as temporary:
            super().save_checkpoint(str(temporary.parent), temporary.name, *args, **kwargs)
