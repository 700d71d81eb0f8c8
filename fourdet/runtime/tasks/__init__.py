"""The tasks, each in a file of its own. Every file in this folder is imported automatically."""

import importlib
import pkgutil

from .base import Recipe, Sample, Task, all_tasks, find_task

__all__ = ['Recipe', 'Sample', 'Task', 'all_tasks', 'find_task']

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f'{__name__}.{_module.name}')
