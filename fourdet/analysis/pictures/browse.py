"""The pictures of ``fourdet browse``, which follow a clip from the recording to the backbone."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config

from fourdet.config.datasets import first_dataset
from fourdet.config.loading import require_keys
from fourdet.datasets import Recordings, SimulatedPeople
from fourdet.errors import FourdetError
from fourdet.models.embedders.base import build_embedder
from fourdet.registry import DATASETS, TRANSFORMS, build_part
from fourdet.runtime.subjects import SceneStage, unthinned
from fourdet.scene import SceneSettings
from fourdet.visualization.canvas import PALE
from fourdet.visualization.panel import Panel, PointStyle

from .scene import draw_scene
from .shown_clip import ShownClip, ShownSimulation, find_video, pick_clip
from .tokens import mask_panel, tube_panel


@torch.no_grad()
def browse_dataset(
    cfg: Config,
    path: str | Path,
    *,
    split: str = 'train',
    video: str | None = None,
    clip: int | None = None,
    vertical: str | None = None,
) -> None:
    """Draw one clip of ``<split>_dataloader``. Only its video is read.

    For a mixture of datasets, it draws from the first. For ``SimulatedPeople``, ``video`` is the
    number of a family of related clips, and ``clip`` chooses one of them.
    """
    require_keys(cfg, 'model')
    dataset = _listed_dataset(cfg, split)
    seed = (cfg.get('randomness') or {}).get('seed') or 0
    choose = _simulated_clips if isinstance(dataset, SimulatedPeople) else _stored_clips
    shown, others = choose(dataset, video, clip, seed)

    torch.manual_seed(seed)
    embedder = build_embedder(cfg.model.embedder).eval()
    tokens = embedder(shown.as_clip())
    frames = shown.anchor_frames(embedder, tokens)
    points = shown.points[frames]
    recorded = [shown.recorded[frame] for frame in frames]
    panels = [Panel('as recorded', recorded, own_scale=True)]
    if isinstance(shown, ShownSimulation):
        panels.append(_joints_panel(recorded, shown.joints[frames]))
    title = 'sampled' if dataset.test_mode else 'sampled and augmented'
    panels += [_input_panel(name, one, frames) for name, one in {title: shown, **others}.items()]
    panels.append(tube_panel(points, tokens, embedder.radius))
    if split == 'train' and cfg.model.get('mask'):
        mask = build_part(TRANSFORMS, cfg.model.mask)
        panels.append(mask_panel(points, *map(tokens.select, mask(tokens))))
    shown.draw(panels, path, vertical, frames)


def browse_scene(
    cfg: Config,
    path: str | Path,
    *,
    split: str = 'train',
    video: str | None = None,
    vertical: str | None = None,
    empty_scene: str | Path | None = None,
) -> None:
    """Draw the whole recording that a video comes from, with the labels of its tracks."""
    dataset = _listed_dataset(cfg, split)
    if not isinstance(dataset, Recordings):
        raise FourdetError(
            f'--scene needs a config for your own recordings, but this one uses {dataset.name}.'
        )
    shown = dataset.videos[find_video(dataset, video)].sources[0]
    labels = {
        entry.track or 0: ', '.join(dict.fromkeys(entry.labels))
        for entry in dataset.entries.values()
        if entry.path == shown
    }
    if cutter := dataset.cutter:
        stage = SceneStage(cutter.settings, dataset.reader, empty_scene or cutter.empty_scene)
    else:  # The labels then belong to the whole view, and not to any one track.
        stage, labels = SceneStage(SceneSettings(), dataset.reader, empty_scene), {}
    recording = unthinned(dataset.reader).read(shown)
    title = os.path.relpath(shown, dataset.data_root)
    draw_scene(stage, recording, [path], title=title, labels=labels, vertical=vertical)


def _listed_dataset(cfg: Config, split: str) -> Any:
    require_keys(cfg, f'{split}_dataloader')
    return build_part(DATASETS, {**first_dataset(cfg[f'{split}_dataloader']), 'lazy_init': True})


def _stored_clips(
    dataset: Any, video: str | None, clip: int | None, seed: int
) -> tuple[ShownClip, dict[str, ShownClip]]:
    """Return the chosen clip, and the clips to draw beside it by their titles."""
    dataset = dataset.with_videos([dataset.videos[find_video(dataset, video)]])
    dataset.full_init()
    index = pick_clip(range(len(dataset)), clip, dataset.videos[0].name)
    shown = ShownClip(dataset, 0, index, seed)
    if dataset.test_mode:
        return shown, {}
    return shown, {'another random draw': ShownClip(dataset, 0, index, seed, 1)}


def _simulated_clips(
    dataset: SimulatedPeople, video: str | None, clip: int | None, seed: int
) -> tuple[ShownClip, dict[str, ShownClip]]:
    """Like :func:`_stored_clips`, but ``video`` chooses a family and ``clip`` one of its clips."""
    if not (video := video or '0').isdecimal():
        raise FourdetError(
            f'--video {video}: the videos of {dataset.name} have no names. Give any number from 0.'
        )
    member = pick_clip(range(dataset.clips_together), clip, video)
    action, performance = divmod(member, dataset.performances)
    related = {
        'another performance': member - performance + (performance + 1) % dataset.performances,
        'a similar action': (action + 1) % dataset.actions * dataset.performances + performance,
    }
    return ShownSimulation(dataset, member, seed, int(video)), {
        title: ShownSimulation(dataset, other, seed, int(video))
        for title, other in related.items()
        if other != member
    }


def _joints_panel(recorded: list[np.ndarray], joints: np.ndarray) -> Panel:
    layers = {
        PointStyle(PALE, size=0.9): recorded,
        PointStyle('#d6279e', 'true joint', 2.2): list(joints),
    }
    return dataclasses.replace(Panel.of_layers('true joints', layers), own_scale=True)


def _input_panel(title: str, shown: ShownClip, frames: np.ndarray) -> Panel:
    """Show these frames as the model gets them, coloured by any point or frame labels."""
    points = shown.points[frames]
    labels = shown.sample.get('gt_point_labels', shown.sample.get('gt_frame_labels'))
    if labels is None:
        return Panel(title, list(points))
    labels = np.broadcast_to(labels.numpy()[frames].reshape(len(frames), -1), points.shape[:2])
    return Panel.of_labels(title, list(points), list(labels), shown.dataset.classes)
