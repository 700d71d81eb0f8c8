"""Reads a config file, imports its plugins and applies overrides."""

import ast
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from fourdet.errors import FourdetError

from .mmengine_support import FormattedOnce, require_mmengine_version, with_registered_names
from .options import merge_options
from .recipes import CONFIG_ROOT, find_shipped


def load_config(config: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Read a config, import its plugins and apply overrides.

    Args:
        config: A file, or the name of a shipped recipe. The classes in a pure-Python config are
            replaced by their registered names.
        options: Values by dotted key, as in ``--cfg-options``. An unknown key is an error.

    Example:
        >>> cfg = load_config('p4transformer/p4t-tiny_msr', {'train_cfg.max_epochs': 10})
    """
    require_mmengine_version()
    path = Path(config) if Path(config).is_file() else find_shipped(config)
    os.environ.setdefault('FOURDET_CONFIGS', CONFIG_ROOT.as_posix())  # A _base_ path may use it.
    try:
        cfg = _read(path)
    except Exception as error:  # A config is Python, and can fail in any way.
        raise FourdetError(f'Cannot read {path}: {type(error).__name__}: {error}') from error
    options = dict(options or {})
    # Import the plugins first, because the options may set arguments of their classes.
    plugins = {key: options.pop(key) for key in list(options) if key.startswith('custom_imports')}
    cfg.merge_from_dict(plugins)
    if cfg.get('custom_imports'):
        _import_plugins(cfg.custom_imports, path)
    merge_options(cfg, options)
    cfg.setdefault('work_dir', str(Path('work_dirs') / path.stem))
    return cfg


def require_keys(cfg: Config, *keys: str) -> None:
    """Raise an error if the config lacks any of these top-level keys."""
    if missing := [key for key in keys if not cfg.get(key)]:
        source = cfg.filename or 'The config'
        raise FourdetError(f'{source} has no {" and no ".join(missing)}, which this command needs.')


def _read(path: Path) -> Config:
    nodes = ast.parse(path.read_bytes()).body if path.suffix == '.py' else []
    if any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes):
        _look_for_plugins_beside(path)
    # By default MMEngine makes all imports lazy, and then a config cannot call what it imports.
    lazy = any(isinstance(node, ast.With) and _has_pure_python_bases(node) for node in nodes)
    cfg = Config.fromfile(path, import_custom_modules=False, lazy_import=lazy)
    return FormattedOnce(with_registered_names(cfg), cfg.text, cfg.filename, cfg.env_variables)


def _has_pure_python_bases(block: ast.With) -> bool:
    if ast.unparse(block.items[0]) != 'read_base()':
        return False
    if any(ast.unparse(line).startswith('from fourdet.configs') for line in block.body):
        raise FourdetError(
            'read_base() works only with pure-Python configs. To inherit a recipe, use _base_ = '
            "'fourdet::FOLDER/NAME.py'. A config with a _base_ can still import classes."
        )
    return True


def _look_for_plugins_beside(config: Path) -> None:
    folders = [str(config.resolve().parent), str(Path.cwd())]
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def _import_plugins(custom_imports: Mapping[str, Any], config: Path) -> None:
    _look_for_plugins_beside(config)
    try:
        import_modules_from_strings(**custom_imports)
    except ImportError as error:
        raise FourdetError(
            f'custom_imports in {config}: {error.__context__ or error}. Put the plugin beside '
            'the config, in the current folder, or on PYTHONPATH.'
        ) from error
