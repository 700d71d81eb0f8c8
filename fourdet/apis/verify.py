"""Reads every video of a config, and lists all that would stop or mislead a run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mmengine.config import Config

from fourdet.datasets import JoinedVideos, VideoDataset, VideoInfo
from fourdet.engine.config import require_keys
from fourdet.engine.loaders import innermost_dataset
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.models.layers.anchors import check_point_features
from fourdet.registry import DATASETS, build_part
from fourdet.structures import IGNORE_LABEL
from fourdet.visualization.canvas import class_name

from .progress import with_progress


@dataclass
class Findings:
    """Lines to print. A run would fail on the ``faults``, or give a wrong score."""

    summaries: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass
class _Split:
    names: dict[bytes, str] = field(default_factory=dict)  # By the hash of a video's points.
    labels: set[int] = field(default_factory=set)
    groups: set[Any] = field(default_factory=set)


def verify_dataset(cfg: Config) -> Findings:
    """Check the source files of all the config's loaders. The cache is neither read nor written."""
    require_keys(cfg, 'model')
    loaders = {key: cfg.get(f'{key}_dataloader') for key in ('train', 'val', 'test')}
    if not any(loaders.values()):
        require_keys(cfg, 'train_dataloader')
    findings, splits = Findings(), {}
    for key, loader in loaders.items():
        if loader:
            dataset = build_part(DATASETS, {**innermost_dataset(loader), 'lazy_init': True})
            dataset = dataset.source if isinstance(dataset, JoinedVideos) else dataset
            splits[key] = _read_split(key, dataset, cfg.model, findings)
    # Pre-training's probes are meant to read the training videos.
    if cfg.model.get('head') and (train := splits.pop('train', None)):
        for key, split in splits.items():
            _compare(train, split, key, dataset, findings)
    findings.faults = list(dict.fromkeys(findings.faults))
    return findings


def _read_split(
    key: str, dataset: VideoDataset, model: Mapping[str, Any], findings: Findings
) -> _Split:
    split, sizes, unordered = _Split(), [], []
    for info in with_progress(dataset.videos, f'Reading {key}'):
        try:
            video = dataset.read_video(info)
            split.labels |= _checked_labels(info, video, dataset, model)
            _try_pipeline(info, video, dataset, model)
        except Exception as error:  # Format libraries fail on damaged files in many ways.
            findings.faults.append(f'{info.path or info.name}: {str(error) or repr(error)}')
            continue
        split.names[hashlib.sha256(video.points.tobytes()).digest()] = info.name
        split.groups |= {info.group} - {None}
        sizes.append(np.diff(video.ends, prepend=0))
        unordered += [info.name] if (np.diff(video.timestamps) < 0).any() else []
    summary = f'{key}: {len(sizes):,} of {len(dataset.videos):,} videos of {dataset.name} are sound'
    if sizes:
        points = np.concatenate(sizes)
        summary += (
            f', with {_span(list(map(len, sizes)))} frames of {_span(points)} points'
            f' ({(points == 0).sum():,} frames are empty)'
        )
    findings.summaries.append(summary)
    if unordered:
        findings.warnings.append(f'{key}: time runs backwards in {_some(unordered)}.')
    return split


def _checked_labels(
    info: VideoInfo, video: Video, dataset: VideoDataset, model: Mapping[str, Any]
) -> set[int]:
    given = [
        some for some in (info.label, video.frame_labels, video.point_labels) if some is not None
    ]
    labels = {int(label) for some in given for label in np.unique(some)} - {IGNORE_LABEL}
    limits = {
        "the dataset's classes": len(dataset.classes),
        'model.head.num_classes': (model.get('head') or {}).get('num_classes'),
    }
    for name, limit in limits.items():
        if limit and (wrong := labels - set(range(limit))):
            raise FourdetError(f'it has the label {max(wrong)}, and by {name} there are {limit}.')
    if model.get('head') and not given and not dataset.test_mode:
        raise FourdetError('it has no label to learn from.')
    return labels


def _try_pipeline(
    info: VideoInfo, video: Video, dataset: VideoDataset, model: Mapping[str, Any]
) -> None:
    start = {'video': video, 'clip_index': 0, 'label': info.label, 'meta': {}, 'rng': info.rng()}
    clip: Any = dataset.pipeline(start)
    check_point_features(clip.get('features'), model['embedder'].get('point_features', 0))
    for name, values in clip.items():
        if name != 'data_samples' and not values.isfinite().all():
            raise FourdetError(f'the pipeline makes {name} of it that are not finite.')


def _compare(
    train: _Split, scored: _Split, key: str, dataset: VideoDataset, findings: Findings
) -> None:
    for digest, name in scored.names.items():
        if digest in train.names:
            findings.faults.append(
                f'{key} video {name} has the same points as training video {train.names[digest]}.'
            )
    if groups := sorted(map(str, train.groups & scored.groups)):
        findings.warnings.append(f'{key}: training also sees the groups {_some(groups)}.')
    if unseen := [class_name(n, dataset.classes) for n in sorted(scored.labels - train.labels)]:
        findings.warnings.append(f'{key}: training never sees the classes {_some(unseen)}.')


def _span(counts: Any) -> str:
    low, high = min(counts), max(counts)
    return f'{low:,}' if low == high else f'{low:,} to {high:,}'


def _some(names: list[str]) -> str:
    return ', '.join(names[:5]) + (f' and {len(names) - 5:,} more' if len(names) > 5 else '')
