"""Draws which points of a recording are kept as subjects and which are dropped, without torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.io import Recording, Video
from fourdet.io.clock import typical_step
from fourdet.runtime.subjects import SceneStage, thinned
from fourdet.runtime.tasks.base import prediction_text
from fourdet.scene import Dropped, Scene
from fourdet.visualization.canvas import PALE, class_caption, class_color, require_suffix
from fourdet.visualization.clips import CLIP_SUFFIXES, plot_panels
from fourdet.visualization.panel import Panel, PointStyle

# Invalid points need no style, because the reader has already removed them.
_DROPPED = {
    Dropped.PLANE: PointStyle(PALE, 'dropped: floor or wall', 0.8),
    Dropped.BACKGROUND: PointStyle('#8c959f', 'dropped: background', 0.8),
    Dropped.FLYING: PointStyle('#1f2328', 'dropped: flying', 0.8),
}
_MOST_IN_LAYER = 2000
_FASTEST = 30.0


def draw_scene(
    stage: SceneStage,
    recording: Recording,
    paths: Sequence[str | Path],
    *,
    title: str,
    labels: Mapping[int, str],
    vertical: str | None = None,
) -> None:
    """Draw a full, unthinned recording to each path. ``labels`` has a caption for each track."""
    for path in paths:
        require_suffix(path, CLIP_SUFFIXES)
    scene = stage.find(recording, keep_labels=True)
    panels = scene_panels(recording.video, scene, labels)
    title += '' if scene.subjects else ': no subject'
    fps = min(1 / (typical_step(recording.video.timestamps) or 1), _FASTEST)
    steps = [f'frame {int(number)}' for number in recording.numbers]
    for path in paths:
        plot_panels(panels, path, title=title, vertical=vertical, fps=fps, steps=steps)


def scene_panels(video: Video, scene: Scene, labels: Mapping[int, str]) -> list[Panel]:
    """Make one panel of the kept points, coloured by track, and one of the dropped, by reason."""

    def layer(label: int) -> list[np.ndarray]:
        rows = (thinned(np.flatnonzero(x == label), _MOST_IN_LAYER) for x in scene.labels)
        return [video[frame][own, :3] for frame, own in enumerate(rows)]

    dropped = {style: layer(x) for x, style in _DROPPED.items() if scene.dropped[x].any()}
    kept = {_style(x.track, labels.get(x.track)): layer(x.track) for x in scene.subjects}
    both = {'kept': kept, 'dropped': dropped}
    return [Panel.of_layers(title, layers) for title, layers in both.items() if layers]


def predicted_labels(result: Mapping[str, Any]) -> dict[int, str]:
    """Make each track's caption from an inferencer's prediction or from its segments' classes."""
    return {
        subject['track']: prediction_text(subject)
        if 'pred_class' in subject
        else ', '.join(dict.fromkeys(x['pred_class'] for x in subject.get('segments', ())))
        for subject in result['subjects']
    }


def _style(track: int, label: str | None) -> PointStyle:
    caption = f': {class_caption(0, [label])}' if label else ''
    return PointStyle(class_color(track), f'track {track}{caption}')
