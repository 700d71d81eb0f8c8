"""Tells whether a task or a model is a classifier, for the experiments that need one."""

from collections.abc import Mapping
from typing import Any

from fourdet.errors import FourdetError
from fourdet.registry import MODELS
from fourdet.runtime.tasks import Task, find_task
from fourdet.runtime.tasks.classification import Classification


def predicts_class(task: Task) -> bool:
    """Whether the task labels whole videos, and predicts a probability for each class."""
    return task.labelled == 'videos' and task.prediction == Classification.prediction


def require_classifier(model: Mapping[str, Any], experiment: str) -> None:
    """Raise an error that names the ``experiment``, unless the model's config is a classifier's."""
    kind = MODELS.get(model['type']) if isinstance(model['type'], str) else model['type']
    task = getattr(kind, 'task', None)
    if task is None or not predicts_class(find_task(task)):
        raise FourdetError(
            f"{experiment} needs a classifier's config, but model.type is {model['type']}."
        )
