"""Upgrades the files of earlier releases. No other code needs to know about old formats."""

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fourdet.checks.learned import (
    LABELS,
    PRETRAINING,
    Source,
    folder_hash,
    group_hashes,
    name_hash,
    protocol_of,
    sources_of,
)
from fourdet.io.columns import UNNAMED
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
    """Upgrade the dict that was read from a checkpoint file, in place."""
    meta = checkpoint['meta']
    try:
        if meta['format_version'] == 1:
            _upgrade_format_1(checkpoint, find_part)
        if meta.get('learned_from') is None:
            meta['learned_from'] = [source.to_stored() for source in _sources_by_split(meta)]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f'its meta is damaged ({error})') from error


def _upgrade_format_1(checkpoint: dict[str, Any], find_part: FindPart) -> None:
    """Write out the arguments that format 1 left to their defaults.

    If the model uses a plugin that has not been imported, the checkpoint keeps version 1. The
    plugin may inherit arguments from our classes, so a copy of the file must be upgraded again.
    """
    meta = checkpoint['meta']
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


def _sources_by_split(meta: Mapping[str, Any]) -> Iterator[Source]:
    """Work out the training data of a checkpoint without fingerprints, from groups and split."""
    model, settings = meta.get('model') or {}, meta.get('settings') or {}
    heads = (model.get('heads') or {}).values()
    has_labels = 'head' in model or any((head or {}).get('use_labels') for head in heads)

    def trained_with(name: str) -> list[Any]:
        pattern = rf'train_dataloader(\.dataset)+\.{name}'
        return [value for key, value in settings.items() if re.fullmatch(pattern, key)]

    lists = [value for value in trained_with(r'held_out\.\w+') if isinstance(value, list)]
    for source in sources_of(meta.get('dataset_meta') or {}):
        if source.get('dataset'):
            yield Source(
                source['dataset'],
                LABELS if has_labels else PRETRAINING,
                groups=group_hashes(source.get('groups') or meta.get('groups') or ()),
                classes=frozenset(map(str, source.get('classes') or ())),
                folder=next(map(folder_hash, trained_with('data_root')), None),
                split=source.get('split'),
                protocol=protocol_of(source),
                held_out=frozenset(name_hash(str(name)) for names in lists for name in names),
            )


def upgrade_json_spec(values: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the values of an ONNX file's spec, and remove their ``version`` entry."""
    if (version := values.pop('version')) > FORMAT_VERSION:
        raise ValueError(
            f'its spec has version {version}, and this release reads up to {FORMAT_VERSION}. '
            'Upgrade fourdet'
        )
    if version == 1:
        values['pipeline'] = _with_defaults(
            values['pipeline'], 'test_pipeline', DATA_DEFAULTS, lambda _, name: STEPS.get(name)
        )
    return values


def json_spec_of_early_onnx(metadata: Mapping[str, str], point_features: int) -> str:
    """Make a spec for one of the first ONNX files, which had separate metadata entries instead."""
    if metadata.get('model') not in _TASKS_BY_MODEL:
        raise ValueError('it has no fourdet spec in its metadata. Create it with `fourdet export`')
    reader = json.loads(metadata['reader'])
    unnamed = [f'{UNNAMED}{4 + place}' for place in range(point_features)]
    values = {
        'version': 1,
        'task': _TASKS_BY_MODEL[metadata['model']],
        'pipeline': json.loads(metadata['test_pipeline']) or [],
        'classes': json.loads(metadata['classes']) or [],
        'reader': {'channels': unnamed} if reader is None else reader,
        'unconverted': 'a benchmark' if reader is None else None,
    }
    return json.dumps(values)


def hidden_onnx_output(metadata: Mapping[str, str]) -> bytes:
    """Return the bytes that add the ``embedding`` output to an older ONNX file, if it has them.

    Those files had one output, and kept the second in their metadata as a protobuf message in hex.
    Appending a protobuf message to another merges the two.
    """
    return bytes.fromhex(metadata.get('fourdet_embedding_output', ''))


def _with_defaults(node: Any, key: str, table: Mapping[str, Any], find: FindPart) -> Any:
    """Fill in the omitted arguments of a config, and of the parts in it, from the table."""
    if isinstance(node, list):
        return [_with_defaults(item, key, table, find) for item in node]
    if not isinstance(node, dict):
        return node
    if 'type' not in node:  # A dict of parts by name, such as the pretext heads.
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
    """Return the defaults that the U-Net and scan embedders imposed on their adapters."""
    classes = {owner.__name__ for owner in getattr(embedder, '__mro__', ())}
    if 'UNetEmbedder' in classes and 'num_neighbors' in cfg:
        return {'num_neighbors': cfg['num_neighbors']}
    return {'empty_ball': 'nearest'} if 'ScanEmbedder' in classes else {}
