"""Finds the dataset configs inside the config of a data loader."""

from collections.abc import Mapping
from typing import Any

WRAPPERS = ('RepeatDataset', 'ConcatDataset', 'ClassBalancedDataset')


def dataset_configs(node: Mapping[str, Any] | None) -> list[Any]:
    """Return the configs of a loader's datasets, looking inside any wrappers.

    They are not copies, so editing them changes the loader's config.
    """
    if not isinstance(node, Mapping):
        return []
    if 'dataset' in node or 'datasets' in node:
        inner = node['datasets'] if 'datasets' in node else [node['dataset']]
        return [cfg for part in inner for cfg in dataset_configs(part)]
    return [node]


def first_dataset(loader: Mapping[str, Any] | None) -> Any:
    """Return the config of a loader's first dataset, or an empty dict if it has none."""
    return next(iter(dataset_configs(loader)), {})


def type_name(cfg: Mapping[str, Any]) -> str:
    """Return the name of a config's ``type`` without its scope. The type may be a class."""
    kind = cfg.get('type', '')
    return getattr(kind, '__name__', str(kind)).rpartition('.')[2]
