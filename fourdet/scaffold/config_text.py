"""Fills in the templates in ``configs/_base_/init``, writing each value as a Python literal."""

import keyword
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fourdet.config.recipes import CONFIG_ROOT
from fourdet.errors import FourdetError
from fourdet.runtime.tasks import Recipe, Task, all_tasks, find_task

from .encoder import Encoder
from .sizes import ScanSizes, Sizes, rounded

_TEMPLATES = Path(CONFIG_ROOT, '_base_/init')
_WIDTH, _INDENT = 100, ' ' * 4


class _Code(str):
    """Text that is written into a config without quoting. It must never come from a user."""


def recipe_of(task: Task) -> Recipe:
    """The task's recipe, or an error if ``fourdet init`` cannot write a config for the task."""
    if task.recipe is None or task.metric is None:
        offered = [other.config_name for other in all_tasks() if other.recipe and other.metric]
        raise FourdetError(
            f'`fourdet init` cannot write a config for the task {task.config_name}, which needs a '
            f'`recipe` and a `metric` for that. Give it those, or choose --task from {offered}.'
        )
    return task.recipe


def config_text(
    dataset: dict[str, Any],
    sizes: Sizes,
    splits: list[str],
    encoder: Encoder | None = None,
    oversample: float | None = None,
    scans: ScanSizes | None = None,
    imports: Sequence[str] = (),
) -> str:
    """Return the text of a config that trains on a user's recordings.

    Args:
        dataset: The config of a ``Recordings`` dataset, without its split and pipeline.
        sizes: The measurements of the training videos.
        splits: The names of the splits that have videos, from ``train``, ``val`` and ``test``.
        encoder: A pre-trained encoder to fine-tune as a classifier, or to pre-train further.
        oversample: Repeat the clips of each class whose share of the videos is below this.
        scans: The measurements of the scans, if the frames are as large as a lidar's.
        scans: What was measured on lidar-sized scans, for a config that takes them whole.
        imports: The modules of the plugins that the config must import.
    """
    task = find_task(dataset['task'])
    recipe = recipe_of(task)
    special = recipe.scan_template if scans else recipe.encoder_template if encoder else None
    # Joining an absolute path, as a plugin gives for its own template, replaces the folder.
    path = _TEMPLATES / (special or recipe.template)
    if not path.is_file():
        raise FourdetError(f'The task {task.config_name} needs the missing template {path}.')
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        variable_start_string='${',  # MMEngine already uses double braces in configs.
        variable_end_string='}',
        line_statement_prefix='%',
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=literal,
    )
    templates.filters.update(code=_Code, arguments=_arguments, significant=rounded)
    return templates.from_string(path.read_text('utf-8')).render(
        task=task,
        dataset=dataset,
        sizes=sizes,
        scans=scans,
        splits=splits,
        encoder=encoder,
        oversample=oversample,
        imports=list(imports),
    )


def literal(value: Any) -> str:
    """Write a plain value, such as a number, string, list or dict, as one line of Python."""
    if isinstance(value, _Code):
        return value
    if isinstance(value, Mapping | list | tuple):
        opening, entries, closing = _entries(value)
        return opening + ', '.join(prefix + literal(item) for prefix, item in entries) + closing
    if isinstance(value, np.generic | np.ndarray):
        return literal(value.tolist())
    if isinstance(value, os.PathLike):
        return literal(os.fspath(value))
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if not (value is None or isinstance(value, str | bytes | int | float)):
        raise FourdetError(
            f'Cannot write {value!r} into a config. Use numbers, strings, lists and dicts.'
        )
    # MMEngine substitutes whatever follows two braces, even in a string, so escape the second.
    return repr(value).replace('{{', r'{\x7b').replace(r'\x7b{', r'\x7b\x7b')


def _is_name(key: Any) -> bool:
    """Whether the key can be written as ``dict(key=...)``. Python may alter non-ASCII names."""
    is_word = isinstance(key, str) and key.isascii() and key.isidentifier()
    return is_word and not keyword.iskeyword(key) and not key.startswith('__')


def _entries(container: Mapping | list | tuple) -> tuple[str, list[tuple[str, Any]], str]:
    """The opening bracket, each item with the text that goes before it, and the closing bracket."""
    if not isinstance(container, Mapping):
        return '[', [('', item) for item in container], ']'
    if all(map(_is_name, container)):
        return 'dict(', [(f'{key}=', item) for key, item in container.items()], ')'
    return '{', [(f'{literal(key)}: ', item) for key, item in container.items()], '}'


def _lines(prefix: str, value: Any, margin: str) -> list[str]:
    """Format an entry of a list or dict, on one line if it fits and otherwise on several."""
    line = f'{margin}{prefix}{literal(value)},'
    if len(line) <= _WIDTH or not isinstance(value, Mapping | list | tuple):
        return [line]
    opening, entries, closing = _entries(value)
    rows: list[str] = []
    share_rows = not any(key or isinstance(item, Mapping | list | tuple) for key, item in entries)
    for key, item in entries:
        if share_rows and rows and len(longer := f'{rows[-1]} {literal(item)},') <= _WIDTH:
            rows[-1] = longer
        else:
            rows += _lines(key, item, margin + _INDENT)
    return [f'{margin}{prefix}{opening}', *rows, f'{margin}{closing},']


def _arguments(settings: Mapping[str, Any], indent: int) -> _Code:
    """Format the settings as the keyword arguments of a ``dict(...)``, one to a line."""
    lines = []
    for key, value in settings.items():
        prefix, item = (f'{key}=', value) if _is_name(key) else ('**', {key: value})
        lines += _lines(prefix, item, ' ' * indent)
    return _Code('\n'.join(lines))
