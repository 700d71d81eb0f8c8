"""Brings what earlier releases stored up to date. No other code knows about old files."""

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any

from fourdet.transforms.step import STEPS

from .arguments import defaults_in, with_whole_reader
from .format_1 import DATA_DEFAULTS, MODEL_DEFAULTS

FORMAT_VERSION = 2
"""The version of checkpoints, and of the spec in ONNX files."""

FindPart = Callable[[str, Any], Any]
"""Gives the class of a part from its key in the config and its type, or None if it is unknown."""

_TASKS_BY_MODEL = {
    'Classifier': 'classification',
    'ActionSegmenter': 'action-segmentation',
    'SemanticSegmenter': 'semantic-segmentation',
    'MaskedPretrainer': 'embedding',
}


def upgrade(checkpoint: dict[str, Any], find_part: FindPart) -> None:
    """Turn a checkpoint of format 1 into one of format 2, in place.

    A checkpoint with a plugin that has not been imported keeps its version. The plugin may inherit
    arguments from our classes, so a copy of the file must be upgraded again when it is read.
    """
    meta = checkpoint['meta']
    if meta['format_version'] > 1:
        return
    unknown: list[Any] = []

    def find(key: str, name: Any) -> Any:
        if (part := find_part(key, name)) is None:
            unknown.append(name)
        return part

    for key, table in (('model', MODEL_DEFAULTS), ('test_pipeline', DATA_DEFAULTS)):
        meta[key] = _with_defaults(meta.get(key), key, table, find)
    if 'dataset_meta' in meta:
        meta['dataset_meta'] = with_whole_reader(meta['dataset_meta'])
    if 'optimizer' in checkpoint:
        meta['data_defaults'] = copy.deepcopy(DATA_DEFAULTS)
    hub = checkpoint.get('message_hub')
    info = hub.get('runtime_info') if isinstance(hub, dict) else None
    if isinstance(info, dict) and 'validated_iter' in info:
        info['last_validated_iter'] = info.pop('validated_iter')
    if not unknown:
        meta['format_version'] = FORMAT_VERSION


def upgrade_pipeline(pipeline: Any) -> Any:
    """The test pipeline of an ONNX file of format 1, with every argument written out."""
    return _with_defaults(pipeline, 'test_pipeline', DATA_DEFAULTS, lambda _, name: STEPS.get(name))


def meta_of_early_onnx(metadata: Mapping[str, str]) -> tuple[dict[str, Any], str]:
    """A checkpoint's ``meta`` and the task, from an ONNX file that was written without a spec."""
    if metadata.get('model') not in _TASKS_BY_MODEL:
        raise ValueError('it has no fourdet spec. Write it with `fourdet export`')
    meta = {
        'classes': json.loads(metadata['classes']),
        'test_pipeline': upgrade_pipeline(json.loads(metadata['test_pipeline'])),
        'dataset_meta': {'reader': json.loads(metadata['reader']), 'dataset': 'a benchmark'},
    }
    return meta, _TASKS_BY_MODEL[metadata['model']]


def _with_defaults(node: Any, key: str, table: Mapping[str, Any], find: FindPart) -> Any:
    """A config and the parts within it, with the table's values for what they do not state."""
    if isinstance(node, list):
        return [_with_defaults(item, key, table, find) for item in node]
    if not isinstance(node, dict):
        return node
    if 'type' not in node:  # Such as the pretext heads by name.
        return {name: _with_defaults(item, key, table, find) for name, item in node.items()}
    part = find(key, node['type']) if isinstance(node['type'], str) else None
    defaults = copy.deepcopy(defaults_in(table, part))
    node = node | {name: value for name, value in defaults.items() if name not in node}
    loss = getattr(part, 'default_loss', 'CrossEntropyLoss')
    if loss and 'loss' in defaults and isinstance(node['loss'], dict | None):
        node['loss'] = {'type': loss, **(node['loss'] or {})}
    if 'planes' in defaults and node['planes'] and isinstance(node['planes'], dict):
        node['planes'] = table['fit_planes'] | node['planes']
    if isinstance(node.get('adapter'), dict):
        node['adapter'] = _adapter_defaults(part, node) | node['adapter']
    return {name: _with_defaults(item, name, table, find) for name, item in node.items()}


def _adapter_defaults(embedder: Any, cfg: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that two embedders gave their adapters, in place of the adapters' own."""
    classes = {owner.__name__ for owner in getattr(embedder, '__mro__', ())}
    if 'UNetEmbedder' in classes and 'num_neighbors' in cfg:
        return {'num_neighbors': cfg['num_neighbors']}
    return {'empty_ball': 'nearest'} if 'ScanEmbedder' in classes else {}
