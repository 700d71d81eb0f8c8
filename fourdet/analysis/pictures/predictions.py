"""Draws a trained model's predictions on its test split."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import default_collate

from fourdet import visualization
from fourdet.checkpoint import require_file
from fourdet.checks.model_fit import read_channels, require_labels
from fourdet.config.loading import require_keys
from fourdet.datasets.wrappers import video_datasets
from fourdet.engine import Runner
from fourdet.engine.hooks import SetupCheckHook
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.models.base import pooled_features
from fourdet.models.heads import GeometryHead
from fourdet.registry import MODELS, registered_types
from fourdet.runtime.tasks import Sample, find_task
from fourdet.runtime.tasks.embedding import Embedding
from fourdet.runtime.tasks.semantic_segmentation import PointLabelling
from fourdet.structures import IGNORE_LABEL, Clip, ClipSample
from fourdet.transforms import PastFrames
from fourdet.transforms.pipeline import seed_by_number
from fourdet.visualization.canvas import class_caption
from fourdet.visualization.panel import Panel
from fourdet.visualization.top_view import up_axis_of

from ..progress import with_progress
from .shown_clip import ShownClip, find_video, heading, pick_clip
from .tokens import attention_panel, received_attention, reconstruction_panels

_LEVELS = {'tokens': 'attention among tokens', 'coarse': 'attention among pooled tokens'}


@contextmanager
def open_pictures(
    cfg: Config, checkpoint: str | Path, vertical: str | None = None, is_score: bool = False
) -> Iterator['Pictures']:
    """Load a checkpoint as ``fourdet test`` does, but without writing a log.

    Args:
        is_score: Whether the picture shows a score. If so, the checks of a test run too, and leave
            out the videos that the model was trained on.
    """
    require_keys(cfg, 'model', 'test_dataloader')
    cfg = cfg.copy()
    cfg.resume, cfg.load_from = False, str(require_file(checkpoint))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        cfg.work_dir, cfg.log_level, cfg.visualizer = folder, 'WARNING', None
        runner = Runner.from_cfg(cfg)
        runner.load_or_resume()
        for hook in runner.hooks if is_score else ():
            if isinstance(hook, SetupCheckHook):
                hook.before_test(runner)
        yield Pictures(runner, vertical)


class Pictures:
    """Draws pictures of a runner's model on its test dataset. The weights must be loaded."""

    def __init__(self, runner: Runner, vertical: str | None = None) -> None:
        self.model, self.loader = runner.bare_model.eval(), runner.test_dataloader
        self.dataset, *others = video_datasets(self.loader.dataset)
        if others:
            raise FourdetError('Pictures need a single dataset, but test_dataloader mixes several.')
        self.task, self.vertical, self.seed = find_task(self.model.task), vertical, runner.seed
        self.device = next(self.model.parameters()).device
        self.clips = list(map(self.dataset.clips_of, range(len(self.dataset.videos))))

    def clip(self, video: str | None, number: int | None) -> ShownClip:
        """Choose a clip by the values of ``--video`` and ``--clip``."""
        position = find_video(self.dataset, video)
        index = pick_clip(self.clips[position], number, self.dataset.videos[position].name)
        return ShownClip(self.dataset, position, index)

    @torch.no_grad()
    def reconstruction(self, shown: ShownClip, path: str | Path) -> None:
        """Draw the masked input beside the decoder's reconstruction."""
        self._require('A reconstruction', None)
        if (head := self._geometry_head()) is None:
            raise FourdetError('A reconstruction needs a GeometryHead in model.heads.')
        torch.manual_seed(self.seed)
        batch = self.model.pretext(shown.as_clip(self.device))
        masked, predicted = batch.masked, head.reconstruct(batch)
        frames = shown.anchor_frames(self.model.embedder, masked)
        panels = reconstruction_panels(shown.points[frames], batch.encoded, masked, predicted)
        shown.draw(panels, path, self.vertical, frames)

    def attention(self, shown: ShownClip, path: str | Path) -> None:
        """Draw the attention that each anchor receives in the backbone's last block."""
        tokens, levels = received_attention(self.model, shown.as_clip(self.device))
        frames = shown.anchor_frames(self.model.embedder, tokens)
        panels = [
            attention_panel(_LEVELS[level], shown.points[frames], tokens, received)
            for level, received in levels.items()
        ]
        shown.draw(panels, path, self.vertical, frames)

    def segmentation(self, shown: ShownClip, path: str | Path) -> None:
        """Draw the input, the true classes if there are any, and the predicted classes."""
        self._require('A segmentation', 'points')
        (sample,) = self._predict(shown.batch)
        frames = np.arange(len(shown.points))[:: self.model.embedder.temporal_stride]
        points = list(shown.points[frames])
        panels = [Panel('input', points)]
        for title, field in (('truth', 'gt_point_labels'), ('prediction', 'pred_point_labels')):
            if field in sample:
                labels = list(sample.get(field).numpy())
                panels.append(Panel.of_labels(title, points, labels, self.dataset.classes))
        shown.draw(panels, path, self.vertical, frames)

    def top_view(self, position: int, frame: int, path: str | Path) -> None:
        """Draw a whole scan from above, with its predictions and any true classes and errors."""
        video, dataset = self.dataset.load_video(position), self.dataset
        if not len(points := video[frame]):
            return
        sampler = dataset.frame_sampler
        start, channels = max(frame + 1 - sampler.num_frames, 0), read_channels(dataset.metainfo)

        def predict(scans: Video) -> Iterator[Sample]:
            for view in range(sampler.views):
                rng = seed_by_number(frame * sampler.views + view)
                index = (frame - start) * sampler.views + view
                clip = dataset.pipeline.make_clip(scans, index, channels, rng)
                yield self._predict(default_collate([clip]))[0].to_dict()

        scans = video.cut(start, frame + 1)
        visualization.plot_top_view(
            points,
            PointLabelling().label_points(scans, predict)[scans.rows(-1)],
            path,
            truth=None if video.point_labels is None else video.point_labels[video.rows(frame)],
            classes=dataset.classes,
            title=heading(dataset, f'{dataset.videos[position].name}, scan {frame}'),
            up_axis=up_axis_of(points, self.vertical),
        )

    @property
    def _is_tiled(self) -> bool:
        return self.dataset.pipeline.is_tiled and isinstance(self.dataset.frame_sampler, PastFrames)

    def timeline(self, position: int, path: str | Path) -> None:
        """Draw the true and the predicted action of each frame of a video."""
        self._require('A timeline', 'frames')
        truth = self.dataset.load_video(position).frame_labels
        predicted = self.task.merge(self._samples(position)).argmax(axis=1)
        title = heading(self.dataset, self.dataset.videos[position].name)
        classes = self.dataset.classes
        visualization.plot_timeline(predicted, path, truth=truth, classes=classes, title=title)

    def confusion(self, path: str | Path) -> None:
        """Draw the confusion matrix of the videos, frames or points that the task scores."""
        self._require('A confusion matrix', 'videos', 'frames', 'points')
        size = len(self.dataset.classes)
        counts = np.zeros((size, size), np.int64)
        for position in self._each_video():
            for truth, predicted in self.task.scored_labels(self._samples(position)):
                require_labels(truth, size, 'The test split', 'len(classes)')
                require_labels(predicted, size, "model.head's output", 'len(classes)')
                scored = truth != IGNORE_LABEL
                np.add.at(counts, (truth[scored], predicted[scored]), 1)
        if not counts.any():
            raise FourdetError('A confusion matrix needs labels, and test_dataloader has none.')
        right = np.trace(counts) / counts.sum()
        title = f'{right:.1%} of {counts.sum():,} {self.task.labelled} correct'
        title, classes = heading(self.dataset, title), self.dataset.classes
        visualization.plot_confusion(counts, path, classes=classes, title=title)

    def tsne(self, path: str | Path) -> None:
        """Draw a t-SNE of the videos' pooled features, coloured by class or else by group."""
        self._require('A t-SNE of videos', 'videos', None)
        features, videos = [], []
        for position in self._each_video():
            features.append(self._feature(position))
            videos.append(self.dataset.videos[position])
        labels: Any = [IGNORE_LABEL if info.label is None else info.label for info in videos]
        classes = self.dataset.classes
        if max(labels) == IGNORE_LABEL:
            groups, labels = np.unique([str(info.group) for info in videos], return_inverse=True)
            labels, classes = labels if len(groups) > 1 else None, [f'group {g}' for g in groups]
        title = heading(self.dataset, f't-SNE of {len(videos):,} videos')
        matrix = np.stack(features)
        visualization.plot_tsne(matrix, path, labels=labels, classes=classes, title=title)

    def write_samples(self, folder: str | Path, interval: int) -> int:
        """Draw the task's picture for every n-th video or frame, and return how many were drawn."""
        pictures = {
            'clip': (self._middle_clip, self._draw_clip),
            'timeline': (self._middle_clip, self._draw_timeline),
            'point-labels': (self._clip_of_each_frame, self._draw_point_labels),
            'reconstruction': (self._middle_clip, self._draw_reconstruction),
        }
        if self.task.picture not in pictures:
            raise FourdetError(
                f'The task {self.task.name} asks for the picture {self.task.picture!r}. Set its '
                f'`picture` to one of {list(pictures)}.'
            )
        choose, draw = pictures[self.task.picture]
        chosen = [
            (p, index) for p, clips in enumerate(self.clips) if clips for index in choose(clips)
        ]
        numbered = list(enumerate(chosen))[::interval]
        for number, (position, index) in with_progress(numbered, 'Drawing'):
            # Number the files, since two names may become equal once special characters are gone.
            name = re.sub(r'[^\w-]+', '_', self.dataset.videos[position].name)[-60:]
            draw(position, index, Path(folder) / f'{number:05}_{name}.png')
        return len(numbered)

    def _middle_clip(self, clips: range) -> range:
        return clips[len(clips) // 2 :][:1]

    def _clip_of_each_frame(self, clips: range) -> range:
        return clips[:: self.dataset.frame_sampler.views if self._is_tiled else 1]

    def _draw_clip(self, position: int, index: int, path: Path) -> None:
        classes = self.dataset.classes
        short_names = [class_caption(label, classes) for label in range(len(classes))]
        # A generator, so that the model runs only if the task reads the predictions.
        samples = (s.to_dict() for batch in self._batches(position) for s in self._predict(batch))
        caption = self.task.caption(samples, short_names)
        shown = ShownClip(self.dataset, position, index)
        panels = [Panel('', list(shown.points))]
        shown.draw(panels, path, self.vertical, remark=caption and f'; {caption}')

    def _draw_timeline(self, position: int, index: int, path: Path) -> None:
        self.timeline(position, path)

    def _draw_point_labels(self, position: int, index: int, path: Path) -> None:
        if self._is_tiled:
            frame = (index - self.clips[position].start) // self.dataset.frame_sampler.views
            self.top_view(position, frame, path)
        else:
            self.segmentation(ShownClip(self.dataset, position, index), path)

    def _draw_reconstruction(self, position: int, index: int, path: Path) -> None:
        if self._geometry_head() is None:
            self._draw_clip(position, index, path)
        else:
            self.reconstruction(ShownClip(self.dataset, position, index), path)

    def _require(self, picture: str, *labelled: str | None) -> None:
        if self.task.labelled not in labelled:
            kinds = [
                name
                for name, kind in registered_types(MODELS).items()
                if hasattr(kind, 'task') and find_task(kind.task).labelled in labelled
            ]
            raise FourdetError(
                f'{picture} needs a model.type of {" or ".join(kinds)}, but this config has '
                f'{type(self.model).__name__}.'
            )

    def _geometry_head(self) -> Any:
        heads = self.model.modules()
        return next((head for head in heads if isinstance(head, GeometryHead)), None)

    def _each_video(self) -> Iterable[int]:
        return with_progress([p for p, clips in enumerate(self.clips) if clips], 'Predicting')

    @torch.no_grad()
    def _predict(self, batch: dict[str, Any]) -> list[ClipSample]:
        return self.model.test_step(batch)

    def _batches(self, position: int) -> Iterator[dict[str, Any]]:
        clips, size = self.clips[position], self.loader.batch_size or 1
        pick_clip(clips, None, self.dataset.videos[position].name)  # Raises if it has no clips.
        for start in range(0, len(clips), size):
            yield default_collate([self.dataset[index] for index in clips[start : start + size]])

    def _samples(self, position: int) -> list[Sample]:
        return [s.to_dict() for batch in self._batches(position) for s in self._predict(batch)]

    @torch.no_grad()
    def _feature(self, position: int) -> np.ndarray:
        batches = map(self.model.data_preprocessor, self._batches(position))
        features = torch.cat(
            [pooled_features(self.model, Clip.from_batch(x)) for x in batches]
        ).cpu()
        return Embedding().merge({'feature': feature} for feature in features)
