"""MMEngine's Runner, with total batch sizes, CPU process groups and safe checkpoints."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import mmengine.hooks
import mmengine.runner
import torch
from mmengine.device import get_device
from mmengine.dist import broadcast_object_list, is_distributed, master_only
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapperDict
from mmengine.utils import apply_to
from torch import nn

from fourdet.checkpoint import Checkpoint, load_weights, mismatches, read_checkpoint, require_fit
from fourdet.checkpoint.description import with_all_arguments
from fourdet.checkpoint.load import load_fitting_weights
from fourdet.checkpoint.sources import require_local
from fourdet.config.mmengine_support import require_mmengine_version
from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path
from fourdet.io.progress import Notice
from fourdet.registry import HOOKS

from . import loaders, machine
from .channels import fit_weights_to_channels
from .console import route_log
from .hooks import CheckpointHook, ConsoleHook, PreflightHook
from .hooks.checkpointing import FolderClaimHook
from .hooks.ema import resume_average
from .hooks.preemption import PreemptionHook
from .inheritance import Inheritance
from .interruptions import explain_system_errors, start_worker
from .machine import prepare_process_group, select_device
from .memory import ActivationCheckpointingHook
from .optim.precision import with_default_precision
from .pretrained import changed_settings, forget_pretrained, load_pretrained
from .resume.resuming import resuming
from .resume.run_folder import Origin, RunFolder
from .runner_cfg import ONE_OPTIMIZER, is_handwritten, runnable, runner_class

_OWN_HOOKS = {
    'reseed': {'type': 'ReseedHook'},
    'preflight': {'type': 'PreflightHook'},
    'setup_check': {'type': 'SetupCheckHook'},
    'diagnostics': {'type': 'DiagnosticsHook'},
    'runtime_info': {'type': 'LossReadingHook'},
    'checkpoint_format': {'type': 'CheckpointFormatHook'},
    'console': {'type': 'ConsoleHook'},
}
NOTHING_TO_RESUME = 'There is no checkpoint to resume from'
_STARTED: Counter[str] = Counter()
SomeHook = TypeVar('SomeHook')


class Runner(mmengine.runner.Runner):
    """Runs a config. ``docs/mmengine.md`` lists where it differs from MMEngine's.

    Args:
        args, kwargs: As in MMEngine. :meth:`from_cfg` takes them from a config.

    Example:
        >>> cfg = load_config('demo/p4t-tiny_figures_finetune')
        >>> runner = Runner.from_cfg(cfg)  # doctest: +SKIP
        >>> runner.train()  # doctest: +SKIP
        >>> metrics = runner.test()  # doctest: +SKIP
    """

    _train_dataloader: Any
    _val_dataloader: Any
    _test_dataloader: Any
    _val_loop: Any
    optim_wrapper: Any
    param_schedulers: Any
    _test_evaluator: Any
    _load_from: str | None
    _resume: Any
    _has_loaded: bool
    _checked: Checkpoint | None = None
    inheritance = Inheritance()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        require_mmengine_version()
        super().__init__(*args, **kwargs)
        self._fit_loaders_to_rank()

    @classmethod
    def from_cfg(cls, cfg: Any) -> 'Runner':
        """Build a runner, of the config's ``runner_type`` if it has one.

        Its ``work_dir`` defaults to ``work_dirs/<config name>``.
        """
        cfg = runnable(cfg)
        if (named := runner_class(cfg, cls, Runner)) is not cls:
            return named.from_cfg(cfg)
        with explain_system_errors(cfg.work_dir):
            inheritance = Inheritance(cfg)
            runner = super().from_cfg(cfg)
        runner.inheritance = inheritance
        inheritance.log()
        return runner

    @property
    def bare_model(self) -> Any:
        """The model without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def accumulation(self) -> int:
        """The batches that make one optimiser step."""
        return self.cfg.get('optim_wrapper', {}).get('accumulative_counts', 1)

    @property
    def start_checkpoint(self) -> str | None:
        """The checkpoint that this run loads or resumes, if any."""
        return self._load_from and str(self._load_from)

    @property
    def how_to_go_on(self) -> str:
        """The sentence that ends the message of a run that was stopped."""
        flag = '' if self.cfg.get('resume') == 'auto' else ' with --resume'
        return f'To go on, run the same command again{flag}.'

    def find_hook(self, kind: type[SomeHook]) -> SomeHook | None:
        """The first registered hook of this class, if any."""
        return next((hook for hook in self.hooks if isinstance(hook, kind)), None)

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        # This changes only what the screen shows, so it stays out of the run's stored config.
        self.verbose = self.cfg.pop('verbose', False)
        logger = super().build_logger(*args, **kwargs)
        route_log(logger, self.verbose)
        return logger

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
        if isinstance(loop, dict) and loop.get('by_epoch') and 'type' not in loop:
            loop = {key: value for key, value in loop.items() if key != 'by_epoch'}
            loop['type'] = 'EpochBasedTrainLoop'  # Ours, or a plugin's.
        return super().build_train_loop(loop)

    def build_test_loop(self, loop: Any) -> Any:
        if not isinstance(self._train_loop, mmengine.runner.BaseLoop):  # Not after fine-tuning.
            for loader in (self._test_dataloader, self.cfg.get('test_dataloader')):
                self.inheritance.fill_test_pipeline(loader)
            self.inheritance.log()
        return super().build_test_loop(loop)

    def setup_env(self, env_cfg: dict) -> None:
        select_device(env_cfg.get('device'), self.distributed)
        if self.distributed and not is_distributed():
            dist_cfg = prepare_process_group(self.launcher, env_cfg.get('dist_cfg', {}))
            env_cfg = {**env_cfg, 'dist_cfg': dist_cfg}
        super().setup_env(env_cfg)
        if get_device() == 'cpu':
            machine.tune_cpu()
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
        for name, own in _OWN_HOOKS.items():
            if hooks[name] is None:
                del hooks[name]
            elif isinstance(hooks[name], dict):
                hooks[name] = {**own, **hooks[name]}
        super().register_default_hooks(hooks)

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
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

    @property
    def config_copy(self) -> Path:
        """Where the work directory keeps this run's config, with every override applied."""
        path = Path(self.work_dir, Path(self.cfg.filename or f'{self.timestamp}.py').name)
        return path.with_stem(f'{path.stem}_run') if is_handwritten(path) else path

    @master_only
    def dump_config(self, replace: bool = False) -> None:
        """Write the config into the work directory, unless that of a saved run is there."""
        path = self.config_copy
        if replace or not (path.exists() and self.run_folder.checkpoints()):
            with atomic_path(path) as temporary:  # It may be the very file that was run.
                temporary.write_text(self.cfg.dump(), encoding='utf-8')

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(with_default_precision(optim_wrapper))
        if isinstance(built, OptimWrapperDict):
            raise FourdetError(ONE_OPTIMIZER)
        return built

    def _build_param_scheduler(self, scheduler: Any, optim_wrapper: Any) -> Any:
        def is_reached(phase: Any) -> bool:  # A trial run may end during the warm-up.
            if not isinstance(phase, dict) or not phase.get('begin'):
                return True
            by_epoch = phase.get('by_epoch', True)
            return phase['begin'] < (self.max_epochs if by_epoch else self.max_iters)

        phases = scheduler if isinstance(scheduler, Sequence) else [scheduler]
        built = super()._build_param_scheduler(list(filter(is_reached, phases)), optim_wrapper)
        # Or they warn of a missing optimiser step, under accumulation and when they are replayed.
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

    def train(self, overwrite: bool = False) -> nn.Module:
        """Load or resume as the config says, and train.

        Args:
            overwrite: Delete another run's checkpoints in the work directory.
        """
        self._require_hooks()
        with self._running(self.how_to_go_on), ExitStack() as stack:
            if self._saves and self.rank == 0:
                stack.enter_context(self.run_folder.locked())
            resumes_here = self._find_start()
            if self._saves:
                self._folder_claim.claim(self, self._origin, resumes_here, overwrite)
                stack.callback(self._preemption.release)
            if self._resume:  # The file that a part started from may be gone by now.
                forget_pretrained(self.bare_model)
            elif self.cfg.get('needs_pretrained') and self._load_from is None:
                self.logger.warning(
                    'This recipe is meant to start from pre-trained weights, and starts from '
                    'random ones. Give --load-from CHECKPOINT.'
                )
            try:
                return super().train()
            except torch.OutOfMemoryError as error:
                trial = self.find_hook(PreflightHook)
                raise FourdetError(
                    'The batch does not fit in memory. To keep the recipe, give --cfg-options '
                    f'default_hooks.preflight.parts={2 * getattr(trial, "parts", 1)} '
                    'model.backbone.checkpointing=True'
                ) from error

    def test(self) -> dict:
        """Score the weights that the config names, or those that :meth:`train` left."""
        self._find_start()
        if not (self._load_from or isinstance(self._train_loop, mmengine.runner.BaseLoop)):
            self.logger.warning('Nothing was loaded or trained: set load_from to a checkpoint.')
        with self._running():
            return super().test()

    @contextmanager
    def _running(self, how_to_go_on: str = '') -> Iterator[None]:
        try:
            with explain_system_errors(self.work_dir, how_to_go_on):
                yield
        finally:
            if console := self.find_hook(ConsoleHook):
                console.close()

    def _require_hooks(self) -> None:
        present = {kind.__name__ for hook in self.hooks for kind in type(hook).__mro__}
        for name, module in self.bare_model.named_modules():
            hook = getattr(module, 'required_hook', None)
            if hook and hook not in present and HOOKS.get(hook) not in map(type, self.hooks):
                raise FourdetError(
                    f"Nothing updates model.{name}. Add dict(type='{hook}') to custom_hooks."
                )

    @property
    def _origin(self) -> Origin:
        return Origin(self.start_checkpoint, bool(self._resume))

    def _find_start(self) -> bool:
        """Settle what a resume without a named checkpoint means.

        Returns:
            Whether the run resumes the one in the work directory.
        """
        folder = self.run_folder
        if not self._resume or (self._load_from and self._resume != 'auto'):
            return folder.holds_resumed(self._origin)
        latest = folder.latest()
        origin = Origin(self._load_from, False) if self._load_from else folder.origin()
        # Another machine may see another folder, and must not start over while this one goes on.
        found: list[Any] = [latest, origin]
        broadcast_object_list(found)
        latest, origin = found
        self._load_from, self._resume = (str(latest), True) if latest else origin
        if not latest:
            self.logger.warning(f'{NOTHING_TO_RESUME} in {self.work_dir}, so the run starts over.')
        return True

    def load_or_resume(self) -> None:
        """Before training, ``load_from`` means pre-trained weights; a test needs all to fit."""
        training = isinstance(self._train_loop, mmengine.runner.BaseLoop)
        if training and self._load_from and not (self._resume or self._has_loaded):
            dataset, model = self.train_dataloader.dataset, self.bare_model
            start = fit_weights_to_channels(model, self._read(self._load_from), dataset)
            classes = getattr(dataset, 'metainfo', {}).get('classes')
            load_pretrained(model, start, self._load_from, classes)
            self._has_loaded = True
        super().load_or_resume()

    def resume(
        self,
        filename: str,
        resume_optimizer: bool = True,
        resume_param_scheduler: bool = True,
        map_location: Any = 'default',
    ) -> None:
        """Go on from a checkpoint. Where the config has changed, say so and follow it."""
        checkpoint = self._read(filename)
        require_fit(mismatches(self.bare_model, checkpoint.weights), filename)
        resume_average(self, checkpoint, filename)
        with resuming(self, checkpoint, filename, resume_optimizer, resume_param_scheduler) as load:
            self._checked = checkpoint
            super().resume(filename, *load)

    def load_checkpoint(
        self,
        filename: str,
        map_location: Any = 'cpu',
        strict: bool = True,
        revise_keys: Sequence[tuple[str, str]] = (),
    ) -> dict[str, Any]:
        """Load weights from a file that is read as data, and return its contents.

        Args:
            map_location: The device of the returned tensors.
            strict: Any mismatch is an error. Otherwise, what fits is loaded and the rest logged.
            revise_keys: Regular expressions and their replacements, to rename the weights.
        """
        if self._checked is not None:  # MMEngine's resume comes here for the file.
            checkpoint, self._checked, map_location = self._checked, None, 'cpu'
        else:
            checkpoint = self._read(filename, strict)
        weights = checkpoint.weights
        for pattern, replacement in revise_keys:
            weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
        if strict:
            load_weights(self.bare_model, weights, filename)
        elif skipped := load_fitting_weights(self.bare_model, weights):
            self.logger.warning(f'Skipped in {filename}: {"; ".join(skipped)}.')
        self._has_loaded = True
        self.logger.info(
            f'Loaded {"all" if strict else "what fits of the"} {len(weights)} tensors of {filename}'
        )
        contents = checkpoint.to_dict()
        if isinstance(map_location, str | torch.device):
            return apply_to(contents, torch.is_tensor, lambda tensor: tensor.to(map_location))
        return contents

    def _read(self, filename: str, strict: bool = True) -> Checkpoint:
        try:
            checkpoint = read_checkpoint(filename)
        except FourdetError as error:
            is_own = self.run_folder.holds_resumed(Origin(filename, bool(self._resume)))
            if is_own and (earlier := self.run_folder.fallback_for(filename)):
                raise FourdetError(f'{error} The last sound one: --resume {earlier}') from error
            raise
        stored = checkpoint.spec.model
        own = with_all_arguments(self.cfg.get('model'), 'model', self.bare_model)
        changes = changed_settings(stored, own, 'backbone')
        if strict:
            require_fit(changes, filename)
        fine_tuning = isinstance(self._train_loop, mmengine.runner.BaseLoop) and not self._resume
        for change in changes + changed_settings(stored, own, 'embedder', fine_tuning):
            self.logger.warning(f'{filename}: {change}. The config wins.')
        contents = checkpoint.to_dict()  # Hooks get MMEngine's dict, and may change it.
        self.call_hook('after_load_checkpoint', checkpoint=contents)
        return Checkpoint.from_dict(contents)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        """Write a checkpoint whole or not at all."""
        require_local(out_dir, 'out_dir')
        with atomic_path(Path(out_dir) / filename) as temporary:
            super().save_checkpoint(str(temporary.parent), temporary.name, *args, **kwargs)
