"""Settles what a config leaves open, and refuses what the Runner cannot do, before a run starts."""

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
    'A step has one loss and one optimiser, so neither optim_wrapper nor param_scheduler can be a '
    'dict of several by name. Give parts their own settings in paramwise_cfg.custom_keys, and '
    'list the phases of the schedule.'
)


def runnable(cfg: Any) -> Config:
    """A copy of a config or a dict, with registered names, a work directory and our scope."""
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
                f"name that project's as '{cfg.default_scope}.Name'."
            )
    for key, needed in (
        ('optim_wrapper', {'optimizer', 'constructor'}),
        ('param_scheduler', {'type'}),
    ):
        if isinstance(section := cfg.get(key), dict) and not needed & section.keys():
            raise FourdetError(f'{key} has no {max(needed)}. {ONE_OPTIMIZER}')
    return cfg


def is_handwritten(config: Path) -> bool:
    """Whether a config file is a user's own, and not the copy that a run has made of one."""
    if not config.is_file():
        return False
    text = config.read_text('utf-8', 'replace')
    # A copy states its work directory, and has neither comments nor bases.
    return not re.search(r'^work_dir ?=', text, re.M) or bool(re.search(r'^(#|_base_)', text, re.M))


def runner_class(cfg: Config, default: type, base: type) -> Any:
    """The class that ``runner_type`` names, which must derive from ``base``."""
    name = cfg.get('runner_type') or 'Runner'
    named = RUNNERS.get(name)
    if named in (mmengine.runner.Runner, *default.__mro__):
        return default
    if not (isinstance(named, type) and issubclass(named, base)):
        raise FourdetError(
            f'runner_type={name!r} is no subclass of fourdet.engine.Runner in '
            'mmengine.registry.RUNNERS. Other runners, FlexibleRunner among them, would neither '
            "share out the batch nor write fourdet's checkpoints."
        )
    return named
