"""Reads every video of a config, and lists the problems that would stop or mislead a run."""

import io
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.logging import MMLogger

from fourdet.checks.fingerprints import copies, fingerprints
from fourdet.checks.model_fit import require_labels
from fourdet.config.datasets import dataset_configs
from fourdet.config.loading import require_keys
from fourdet.datasets import JoinedVideos, SimulatedPeople, VideoDataset, VideoInfo
from fourdet.datasets.leaks import shared_groups
from fourdet.datasets.wrappers import groups_of
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.labels import IGNORE_LABEL, class_name
from fourdet.models.embedders.base import build_embedder
from fourdet.models.layers.anchors import check_point_features
from fourdet.registry import DATASETS, build_part

from .progress import with_progress

_SIMULATED_CLIPS = 32


@dataclass
class Findings:
    """The lines to print. The ``faults`` would make a run fail or report a wrong score."""

    summaries: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass
class _Split:
    dataset: VideoDataset
    prints: dict[str, set[int]] = field(default_factory=dict)  # By the video's name.
    classes: set[str] = field(default_factory=set)


def verify_dataset(cfg: Config) -> Findings:
    """Cache the videos of all the config's loaders, and run a clip of each through its pipeline."""
    require_keys(cfg, 'model')
    loaders = {key: cfg.get(f'{key}_dataloader') for key in ('train', 'val', 'test')}
    if not any(loaders.values()):
        require_keys(cfg, 'train_dataloader')
    findings, splits = Findings(), defaultdict(list)
    for key, loader in loaders.items():
        for source in dataset_configs(loader or None):
            dataset = build_part(DATASETS, {**source, 'lazy_init': True})
            if isinstance(dataset, SimulatedPeople):
                _try_simulated(key, dataset, cfg.model, findings)
                continue
            dataset = dataset.source if isinstance(dataset, JoinedVideos) else dataset
            splits[key].append(_read_split(key, dataset, cfg.model, findings))
    # Skip this for pre-training, whose probes read the training videos on purpose.
    if cfg.model.get('head') and (train := splits.pop('train', None)):
        for key, scored in splits.items():
            for split in scored:
                _compare(train, split, key, findings)
    findings.faults = list(dict.fromkeys(findings.faults))
    return findings


def _try_simulated(
    key: str, dataset: SimulatedPeople, model: Mapping[str, Any], findings: Findings
) -> None:
    """Check the first few clips, since a simulated dataset has no fixed videos."""
    channels = build_embedder(model['embedder']).point_features
    tried, faults = min(_SIMULATED_CLIPS, len(dataset)), []
    for index in range(tried):
        try:
            _check_clip(dataset[index], channels)
        except Exception as error:  # A plugin's step may raise any error.
            faults.append(f'A clip of {dataset.name}: {str(error) or repr(error)}')
    findings.faults += faults
    findings.summaries.append(
        f'{key}: {tried - len(faults)} of {tried} trial clips are sound, of {dataset.description}'
    )
    if model.get('head'):
        findings.faults.append(
            f'{dataset.name} has no class labels for model.head to learn. Use SimulatedActions.'
        )


def _read_split(
    key: str, dataset: VideoDataset, model: Mapping[str, Any], findings: Findings
) -> _Split:
    split, listed = _Split(dataset), dataset.videos
    sizes, unordered, failed = [], [], defaultdict(list)
    channels = build_embedder(model['embedder']).point_features
    try:
        dataset.prepare()
    except FourdetError:
        with _quietly():
            dataset = dataset.with_videos(_readable(dataset, listed, findings))
    if dataset.videos:
        dataset.full_init()
        for position, info in with_progress(list(enumerate(dataset.videos)), key):
            try:
                video = dataset.load_video(position)
                labels = _checked_labels(info, video, dataset, model)
                split.classes |= {class_name(label, dataset.classes) for label in labels}
                if clips := dataset.clips_of(position):
                    _check_clip(dataset[clips[0]], channels)
            except Exception as error:  # A plugin's step may raise any error.
                failed[str(error) or repr(error)].append(str(info.path or info.name))
                continue
            split.prints[info.name] = fingerprints(video)
            sizes.append(np.diff(video.ends, prepend=0))
            unordered += [info.name] if (np.diff(video.timestamps) < 0).any() else []
    for fault, sources in failed.items():  # A fault that all videos share is reported only once.
        sources = [_some(sources)] if len(sources) == len(dataset.videos) else sources
        findings.faults += [f'{source}: {fault}' for source in sources]
    if unordered:
        findings.warnings.append(f'{key}: time runs backwards in {_some(unordered)}.')
    summary = f'{key}: {len(sizes):,} of {len(listed):,} videos of {dataset.name} are sound'
    findings.summaries.append(summary + (f', with {_describe(sizes)}' if sizes else ''))
    return split


def _readable(
    dataset: VideoDataset, videos: list[VideoInfo], findings: Findings
) -> list[VideoInfo]:
    """Return the videos that can be cached. Caching stops at the first error, so this bisects."""
    half = len(videos) // 2
    try:
        dataset.with_videos(videos).prepare()
    except FourdetError as error:
        if half:
            parts = videos[:half], videos[half:]
            return [info for part in parts for info in _readable(dataset, part, findings)]
        findings.faults.append(str(error))
        return []
    return videos


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the log lines and progress bars of the repeated attempts at caching."""
    logger = MMLogger.get_current_instance()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def _checked_labels(
    info: VideoInfo, video: Video, dataset: VideoDataset, model: Mapping[str, Any]
) -> set[int]:
    given = [
        some for some in (info.label, video.frame_labels, video.point_labels) if some is not None
    ]
    labels = {int(label) for some in given for label in np.unique(some)} - {IGNORE_LABEL}
    limits = {
        'len(classes)': len(dataset.classes),
        'model.head.num_classes': (model.get('head') or {}).get('num_classes'),
    }
    for name, limit in limits.items():
        if limit:
            require_labels(sorted(labels), limit, 'it', name)
    if model.get('head') and not given and not dataset.test_mode:
        raise FourdetError('it has no label to learn from.')
    return labels


def _check_clip(clip: Mapping[str, Any], channels: int | None) -> None:
    if channels is not None:
        check_point_features(clip.get('features'), channels)
    for name, values in clip.items():
        if name not in ('data_samples', 'other_views') and not values.isfinite().all():
            raise FourdetError(f'after the pipeline, its {name} contain NaN or infinity.')


def _compare(trained: list[_Split], scored: _Split, key: str, findings: Findings) -> None:
    for train in trained:
        both = {f'training video {name}': own for name, own in train.prints.items()}
        names = {f'{key} video {name}': own for name, own in scored.prints.items()}
        findings.faults += [
            f'{later} has the same points as {first}.'
            for first, later in copies(both | names)
            if later in names and first in both
        ]
        groups = shared_groups(groups_of(train.dataset), scored.dataset)
        if groups and train.dataset.name == scored.dataset.name:
            shared = _some(sorted(map(str, groups)))
            findings.warnings.append(f'{key}: the groups {shared} are also in the training split.')
    if unseen := sorted(scored.classes.difference(*(train.classes for train in trained))):
        findings.warnings.append(f'{key}: the classes {_some(unseen)} never occur in training.')


def _describe(sizes: list[np.ndarray]) -> str:
    """Describe the range of the videos' sizes, from the ``[frames]`` point counts of each."""
    points = np.concatenate(sizes)
    frames_span, points_span = (
        ' to '.join(f'{end:,}' for end in np.unique([np.min(counts), np.max(counts)]))
        for counts in (list(map(len, sizes)), points)
    )
    empty = '' if points.all() else f' (empty frames: {(points == 0).sum():,})'
    return f'{frames_span} frames of {points_span} points{empty}'


def _some(names: list[str]) -> str:
    return ', '.join(names[:5]) + (f' and {len(names) - 5:,} more' if len(names) > 5 else '')
