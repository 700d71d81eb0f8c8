"""Builds the parts of a run from its config: loaders, loops, hooks, optimiser and schedulers."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import mmengine.hooks
import mmengine.runner
import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapperDict
from torch import nn

from fourdet.checkpoint.sources import require_local
from fourdet.config.mmengine_support import require_mmengine_version
from fourdet.errors import FourdetError
from fourdet.io.progress import Notice

from . import loaders, machine
from .console import route_log
from .hooks import CheckpointHook
from .hooks.checkpointing import FolderClaimHook
from .hooks.preemption import PreemptionHook
from .hooks.validation_history import ValidationHistoryHook
from .inheritance import Inheritance
from .interruptions import start_worker
from .loop import EpochBasedTrainLoop, IterBasedTrainLoop
from .memory import ActivationCheckpointingHook
from .optim.precision import with_default_precision
from .resume.run_folder import RunFolder
from .runner_cfg import ONE_OPTIMIZER

_OWN_HOOKS = {
    'reseed': {'type': 'ReseedHook'},
    'preflight': {'type': 'PreflightHook'},
    'setup_check': {'type': 'SetupCheckHook'},
    'diagnostics': {'type': 'DiagnosticsHook'},
    'runtime_info': {'type': 'LossReadingHook'},
    'checkpoint_format': {'type': 'CheckpointFormatHook'},
    'familiar_actions': {'type': 'FamiliarActionsHook'},
    'console': {'type': 'ConsoleHook'},
}
# MMEngine's own pattern would log the training accuracy of only the latest batch.
_AVERAGED_IN_LOG = 'loss|time|grad_norm|^(clip|frame|point)_accuracy$'
_STARTED: Counter[str] = Counter()
SomeHook = TypeVar('SomeHook')


class RunBuilder(mmengine.runner.Runner):
    """The base class of :class:`Runner`, which overrides the way MMEngine builds a run's parts."""

    _train_dataloader: Any
    _val_dataloader: Any
    _test_dataloader: Any
    _val_loop: Any
    optim_wrapper: Any
    param_schedulers: Any
    _test_evaluator: Any
    has_trained = False
    inheritance = Inheritance()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        require_mmengine_version()
        super().__init__(*args, **kwargs)
        self._fit_loaders_to_rank()

    @property
    def bare_model(self) -> Any:
        """The model without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def accumulation(self) -> int:
        """The number of batches in one optimiser step."""
        return self.cfg.get('optim_wrapper', {}).get('accumulative_counts', 1)

    def find_hook(self, kind: type[SomeHook]) -> SomeHook | None:
        """Return the first registered hook of this class, if any."""
        return next((hook for hook in self.hooks if isinstance(hook, kind)), None)

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        # This changes only what the screen shows, so it stays out of the run's stored config.
        self.verbose = self.cfg.pop('verbose', False)
        logger = super().build_logger(*args, **kwargs)
        route_log(logger, self.verbose)
        return logger

    def build_log_processor(self, log_processor: Any) -> Any:
        if isinstance(log_processor, dict) and log_processor.get('type') in (None, 'LogProcessor'):
            log_processor = {'mean_pattern': _AVERAGED_IN_LOG, **log_processor}
        return super().build_log_processor(log_processor)

    def _fit_loaders_to_rank(self) -> None:
        train, val, test = self._train_dataloader, self._val_dataloader, self._test_dataloader
        if validation := self.cfg.get('validation'):
            groups = validation['groups']
            groups = groups if isinstance(groups, list | tuple) else [groups]
            self.logger.info(Notice(f'Validating on groups {groups}; the test split is not read.'))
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
        built = mmengine.runner.Runner.build_dataloader(dataloader, *args, **kwargs)
        if built is not dataloader:
            built.worker_init_fn = partial(start_worker, built.worker_init_fn)
        return built

    def build_train_loop(self, loop: Any) -> Any:
        if isinstance(loop, dict) and 'by_epoch' in loop and 'type' not in loop:
            kind = EpochBasedTrainLoop if loop['by_epoch'] else IterBasedTrainLoop
            loop = {key: value for key, value in loop.items() if key != 'by_epoch'}
            loop['type'] = kind.__name__  # By name, so that a plugin can replace the loop.
        return super().build_train_loop(loop)

    def build_test_loop(self, loop: Any) -> Any:
        if not self.has_trained:  # A model that was trained here uses the config's own pipeline.
            for loader in (self._test_dataloader, self.cfg.get('test_dataloader')):
                self.inheritance.fill_test_pipeline(loader)
            self.inheritance.log()
        return super().build_test_loop(loop)

    def setup_env(self, env_cfg: dict) -> None:
        machine.select_device(env_cfg.get('device'), self.distributed)
        if self.distributed and not is_distributed():
            dist_cfg = machine.prepare_process_group(self.launcher, env_cfg.get('dist_cfg', {}))
            env_cfg = {**env_cfg, 'dist_cfg': dist_cfg}
        super().setup_env(env_cfg)
        if get_device() == 'cpu':
            machine.tune_cpu()
        # MMEngine identifies a run's logger by its timestamp, so two runs must not share one.
        _STARTED[self._timestamp] += 1
        if (count := _STARTED[self._timestamp]) > 1:
            self._timestamp += f'_{count}'

    def set_randomness(
        self, seed: int | None, diff_rank_seed: bool = False, deterministic: bool = False
    ) -> None:
        # All processes must shuffle the same way. ReseedHook gives each its own seed in every step.
        super().set_randomness(seed, False, deterministic)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> Any:
        if self.distributed and model_wrapper_cfg is None and get_device() == 'cpu':
            model_wrapper_cfg = {
                'device_ids': None,
                'broadcast_buffers': False,
                'find_unused_parameters': self.cfg.get('find_unused_parameters', False),
            }
        with warnings.catch_warnings():  # MMEngine passes this argument, so users cannot avoid it.
            warnings.filterwarnings('ignore', '`broadcast_buffers` is deprecated', FutureWarning)
            return super().wrap_model(model_wrapper_cfg, model)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {**_OWN_HOOKS, **(hooks or {})}
        for name, own in _OWN_HOOKS.items():
            if hooks[name] is None:
                del hooks[name]
            elif isinstance(hooks[name], dict):
                hooks[name] = {**own, **hooks[name]}
        super().register_default_hooks(hooks)

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        self.register_hook(ValidationHistoryHook())
        if names := self.cfg.get('activation_checkpointing'):
            self.register_hook(ActivationCheckpointingHook(names))
        savers = [hook for hook in self.hooks if isinstance(hook, mmengine.hooks.CheckpointHook)]
        saver = self.find_hook(CheckpointHook)
        for hook in savers:
            require_local(hook.out_dir, "The checkpoint hook's out_dir")
        place = [(hook.out_dir, hook.filename_tmpl) for hook in ([saver] if saver else savers)]
        self.run_folder = RunFolder(self.work_dir, *next(iter(place), ()))
        self._saves = saver is not None
        if saver:
            self._folder_claim, self._preemption = FolderClaimHook(), PreemptionHook(saver)
            self.register_custom_hooks([self._folder_claim, self._preemption])
        elif savers:
            self.logger.warning(
                f'{type(savers[0])} does not derive from fourdet.engine.hooks.CheckpointHook, so '
                "the run will not save at a signal, and may overwrite another run's checkpoints."
            )

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(with_default_precision(optim_wrapper))
        if isinstance(built, OptimWrapperDict):
            raise FourdetError(ONE_OPTIMIZER)
        return built

    def _build_param_scheduler(self, scheduler: Any, optim_wrapper: Any) -> Any:
        def is_reached(phase: Any) -> bool:  # A very short run may end during the warm-up.
            if not isinstance(phase, dict) or not phase.get('begin'):
                return True
            by_epoch = phase.get('by_epoch', True)
            return phase['begin'] < (self.max_epochs if by_epoch else self.max_iters)

        phases = scheduler if isinstance(scheduler, Sequence) else [scheduler]
        built = super()._build_param_scheduler(list(filter(is_reached, phases)), optim_wrapper)
        # Otherwise schedulers warn of a missing optimiser step with accumulation or on a replay.
        optim_wrapper._global_step = 0
        return built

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
            self.logger.info(Notice('Compiling the model: the first steps will be slow.'))
