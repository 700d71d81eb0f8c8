"""Completes a config before a run starts, and refuses settings that the Runner does not support."""

import re
from pathlib import Path
from typing import Any

import mmengine.runner
from mmengine.config import Config
from mmengine.registry import HOOKS, RUNNERS

from fourdet.checkpoint.sources import require_local
from fourdet.config.loading import require_keys
from fourdet.config.mmengine_support import FormattedOnce, with_registered_names
from fourdet.errors import FourdetError

ONE_OPTIMIZER = (
    'fourdet trains with one loss and one optimiser, so optim_wrapper and param_scheduler cannot '
    'be dicts of several named ones. To give parts their own settings, use '
    'paramwise_cfg.custom_keys. For a schedule with several phases, use a list.'
)


def runnable(cfg: Any) -> Config:
    """Copy a config or a dict, and give it registered names, a work directory and a scope."""
    cfg = cfg if hasattr(cfg, 'filename') else Config(dict(cfg))
    cfg = FormattedOnce(with_registered_names(cfg), cfg.text, cfg.filename, cfg.env_variables)
    require_keys(cfg, 'model')
    cfg.setdefault('work_dir', str(Path('work_dirs') / Path(cfg.filename or 'run').stem))
    require_local(cfg.work_dir, 'work_dir')
    if cfg.get('default_scope') in (None, 'mmengine'):  # Our registries hold MMEngine's parts too.
        cfg.default_scope = 'fourdet'
    with HOOKS.switch_scope_and_registry(cfg.default_scope) as hooks:
        if hooks.get('ReseedHook') is None:
            raise FourdetError(
                f"default_scope={cfg.default_scope!r} hides fourdet's parts. Keep 'fourdet', and "
                f"refer to that project's classes as '{cfg.default_scope}.Name'."
            )
    for key, needed in (
        ('optim_wrapper', {'optimizer', 'constructor'}),
        ('param_scheduler', {'type'}),
    ):
        if isinstance(section := cfg.get(key), dict) and not needed & section.keys():
            raise FourdetError(f'{key} has no {max(needed)}. {ONE_OPTIMIZER}')
    return cfg


def is_handwritten(config: Path) -> bool:
    """Whether a config file was written by a user, and is not a run's copy of its config."""
    if not config.is_file():
        return False
    text = config.read_text('utf-8', 'replace')
    # A copy states its work directory, and has neither comments nor bases.
    return not re.search(r'^work_dir ?=', text, re.M) or bool(re.search(r'^(#|_base_)', text, re.M))


def runner_class(cfg: Config, default: type, base: type) -> Any:
    """Return the class that ``runner_type`` names, which must be a subclass of ``base``."""
    name = cfg.get('runner_type') or 'Runner'
    named = RUNNERS.get(name)
    if named in (mmengine.runner.Runner, *default.__mro__):
        return default
    if not (isinstance(named, type) and issubclass(named, base)):
        raise FourdetError(
            f'runner_type={name!r} must be a subclass of fourdet.engine.Runner that is registered '
            'in mmengine.registry.RUNNERS. Other runners, including FlexibleRunner, would not '
            "divide the batch among processes or write fourdet's checkpoints."
        )
    return named
