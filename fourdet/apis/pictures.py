"""Pictures of what a trained model does with its test split."""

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
from fourdet.engine import Runner
from fourdet.engine.config import require_keys
from fourdet.errors import FourdetError
from fourdet.evaluation.segments import stitch
from fourdet.models import ActionSegmenter, Classifier, MaskedPretrainer, SemanticSegmenter
from fourdet.models.heads import GeometryHead
from fourdet.structures import IGNORE_LABEL, ClipSample
from fourdet.visualization.canvas import class_name
from fourdet.visualization.panel import Panel

from .attention import outputs_of, received_attention
from .progress import with_progress
from .shown_clip import ShownClip, clips_by_video, find_video, heading, pick_clip
from .token_panels import attention_panel, reconstruction_panels

_LEVELS = {'tokens': 'attention among tokens', 'coarse': 'attention among pooled tokens'}


@contextmanager
def open_pictures(
    cfg: Config, checkpoint: str | Path, vertical: str | None = None
) -> Iterator['Pictures']:
    """Load a checkpoint as a test does, but leave no log behind."""
    require_keys(cfg, 'model', 'test_dataloader')
    cfg = cfg.copy()
    cfg.resume, cfg.load_from = False, str(require_file(checkpoint))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        cfg.work_dir, cfg.log_level, cfg.visualizer = folder, 'WARNING', None
        runner = Runner.from_cfg(cfg)
        runner.load_or_resume()
        yield Pictures(runner, vertical)


class Pictures:
    """Draws with a runner's model, whose weights are loaded, and its test dataset."""

    def __init__(self, runner: Runner, vertical: str | None = None) -> None:
        self.model, self.loader = runner.bare_model.eval(), runner.test_dataloader
        self.dataset, self.vertical, self.seed = self.loader.dataset, vertical, runner.seed
        self.device = next(self.model.parameters()).device
        self.clips = clips_by_video(self.dataset)

    def clip(self, video: str | None, number: int | None) -> ShownClip:
        """A video's clip, by the rules of ``--video`` and ``--clip``."""
        position = find_video(self.dataset, video)
        index = pick_clip(self.clips[position], number, self.dataset.videos[position].name)
        return ShownClip(self.dataset, position, index)

    @torch.no_grad()
    def reconstruction(self, shown: ShownClip, path: str | Path) -> None:
        """The masked input beside what the decoder makes of it."""
        self._require('A reconstruction', MaskedPretrainer)
        if (head := self._geometry_head()) is None:
            raise FourdetError('A reconstruction needs a GeometryHead in model.heads.')
        torch.manual_seed(self.seed)
        batch = self.model.pretext(shown.as_clip(self.device))
        masked = batch.masked
        predicted = head.points(batch.decoded.queries[head.query])
        predicted = predicted.view(*masked.tubes.offsets.shape[:-1], 3)
        if head.relative:
            predicted = predicted + masked.xyz[:, :, None, None]
        frames = shown.anchor_frames(self.model.embedder, masked)
        panels = reconstruction_panels(shown.points[frames], batch.encoded, masked, predicted)
        shown.draw(panels, path, self.vertical, frames)

    def attention(self, shown: ShownClip, path: str | Path) -> None:
        """The attention that each place receives in the backbone's last block."""
        tokens, levels = received_attention(self.model, shown.as_clip(self.device))
        frames = shown.anchor_frames(self.model.embedder, tokens)
        panels = [
            attention_panel(_LEVELS[level], shown.points[frames], tokens, received)
            for level, received in levels.items()
        ]
        shown.draw(panels, path, self.vertical, frames)

    def segmentation(self, shown: ShownClip, path: str | Path) -> None:
        """The input, any true classes and the predicted ones."""
        self._require('A segmentation', SemanticSegmenter)
        (sample,), points = self._predict(shown.batch), list(shown.points)
        panels = [Panel('input', points)]
        for title, field in (('truth', 'gt_point_labels'), ('prediction', 'pred_point_labels')):
            if field in sample:
                labels = list(sample.get(field).numpy())
                panels.append(Panel.of_labels(title, points, labels, self.dataset.classes))
        shown.draw(panels, path, self.vertical)

    def timeline(self, position: int, path: str | Path) -> None:
        """The true and the predicted action of each frame of a video."""
        self._require('A timeline', ActionSegmenter)
        truth, predicted = self._frame_labels(position)
        title = heading(self.dataset, self.dataset.videos[position].name)
        classes = self.dataset.classes
        visualization.plot_timeline(predicted, path, truth=truth, classes=classes, title=title)

    def confusion(self, path: str | Path) -> None:
        """The confusion matrix of what the task's accuracy counts."""
        self._require('A confusion matrix', Classifier, ActionSegmenter, SemanticSegmenter)
        size = len(self.dataset.classes)
        counts = np.zeros((size, size), np.int64)
        for position in self._each_video():
            for truth, predicted in self._scored(position):
                if truth is None:
                    continue
                if (highest := max(truth.max(initial=0), predicted.max(initial=0))) >= size:
                    raise FourdetError(
                        f'There is a label {highest}, and the dataset names {size} classes. '
                        'Check model.head.num_classes.'
                    )
                scored = truth != IGNORE_LABEL
                np.add.at(counts, (truth[scored], predicted[scored]), 1)
        if not counts.any():
            raise FourdetError('A confusion matrix needs labels, and test_dataloader has none.')
        unit = {'gt_label': 'videos', 'gt_frame_labels': 'frames', 'gt_point_labels': 'points'}
        title = (
            f'{np.trace(counts) / counts.sum():.1%} of {counts.sum():,} '
            f'{unit[self.model.label_field]} right'
        )
        title, classes = heading(self.dataset, title), self.dataset.classes
        visualization.plot_confusion(counts, path, classes=classes, title=title)

    def tsne(self, path: str | Path) -> None:
        """Each video's max-pooled encoder features, coloured by its class or else its group."""
        self._require('A t-SNE of videos', Classifier, MaskedPretrainer)
        features, videos = [], []
        for position in self._each_video():
            with outputs_of(self.model.backbone) as outputs:
                list(self._samples(position))
            features.append(torch.cat([tokens.pool() for tokens in outputs]).mean(dim=0).cpu())
            videos.append(self.dataset.videos[position])
        labels: Any = [IGNORE_LABEL if info.label is None else info.label for info in videos]
        classes = self.dataset.classes
        if max(labels) == IGNORE_LABEL:
            groups, labels = np.unique([str(info.group) for info in videos], return_inverse=True)
            labels, classes = labels if len(groups) > 1 else None, [f'group {g}' for g in groups]
        title = heading(self.dataset, f't-SNE of {len(videos):,} videos')
        matrix = torch.stack(features).numpy()
        visualization.plot_tsne(matrix, path, labels=labels, classes=classes, title=title)

    def write_samples(self, folder: str | Path, interval: int) -> int:
        """Draw the task's picture of every n-th video, or segmented clip. Return how many."""
        videos = [(position, clips) for position, clips in enumerate(self.clips) if clips]
        if isinstance(self.model, SemanticSegmenter):
            chosen = [(position, index) for position, clips in videos for index in clips]
        else:
            chosen = [(position, clips[len(clips) // 2]) for position, clips in videos]
        numbered = list(enumerate(chosen))[::interval]
        for number, (position, index) in with_progress(numbered, 'Drawing'):
            # Numbered, since two names may differ only in what a file's name cannot hold.
            name = re.sub(r'[^\w-]+', '_', self.dataset.videos[position].name)[-60:]
            self._write_sample(position, index, Path(folder) / f'{number:05}_{name}.png')
        return len(numbered)

    def _write_sample(self, position: int, index: int, path: Path) -> None:
        if isinstance(self.model, ActionSegmenter):
            return self.timeline(position, path)
        shown = ShownClip(self.dataset, position, index)
        if isinstance(self.model, SemanticSegmenter):
            return self.segmentation(shown, path)
        if self._geometry_head() is not None:
            return self.reconstruction(shown, path)
        remark = ''
        if isinstance(self.model, Classifier):
            scores = self._scores(position)
            name = class_name(int(scores.argmax()), self.dataset.classes)
            remark = f'; predicted: {name}, {scores.max():.0%}'
        shown.draw([Panel('', list(shown.points))], path, self.vertical, remark=remark)

    def _require(self, picture: str, *kinds: type) -> None:
        if not isinstance(self.model, kinds):
            raise FourdetError(
                f'{picture} needs a model.type of {" or ".join(k.__name__ for k in kinds)}, and '
                f'this config has {type(self.model).__name__}.'
            )

    def _geometry_head(self) -> Any:
        heads = self.model.heads.values() if isinstance(self.model, MaskedPretrainer) else ()
        return next((head for head in heads if isinstance(head, GeometryHead)), None)

    def _each_video(self) -> Iterable[int]:
        return with_progress([p for p, clips in enumerate(self.clips) if clips], 'Predicting')

    @torch.no_grad()
    def _predict(self, batch: dict[str, Any]) -> list[ClipSample]:
        return self.model.test_step(batch)

    def _samples(self, position: int) -> Iterator[ClipSample]:
        clips, size = self.clips[position], self.loader.batch_size or 1
        pick_clip(clips, None, self.dataset.videos[position].name)  # Refuses a video with none.
        for start in range(0, len(clips), size):
            batch = [self.dataset[index] for index in clips[start : start + size]]
            yield from self._predict(default_collate(batch))

    def _scores(self, position: int) -> np.ndarray:
        """A video's ``[classes]`` probabilities."""
        return np.mean([s.pred_score.double().numpy() for s in self._samples(position)], axis=0)

    def _frame_labels(self, position: int) -> tuple[np.ndarray | None, np.ndarray]:
        """A video's ``[frames]`` true labels, if it has them, and predicted ones."""
        video, samples = self.dataset.load_video(position), list(self._samples(position))
        frames = [sample.frame_indices.numpy() for sample in samples]
        scores = [sample.pred_frame_scores.numpy() for sample in samples]
        return video.frame_labels, stitch(frames, scores, len(video)).argmax(axis=1)

    def _scored(self, position: int) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """Pairs of ``[n]`` true and predicted labels, as the task's metric compares them."""
        if isinstance(self.model, ActionSegmenter):
            yield self._frame_labels(position)
        elif isinstance(self.model, SemanticSegmenter):
            for sample in self._samples(position):
                predicted = sample.pred_point_labels[0].numpy()
                if 'gt_stored_labels' in sample:
                    yield sample.gt_stored_labels.numpy(), predicted[sample.nearest_sample.numpy()]
                elif 'gt_point_labels' in sample:
                    yield sample.gt_point_labels[0].numpy(), predicted
        elif (label := self.dataset.videos[position].label) is not None:
            yield np.array([label]), np.array([self._scores(position).argmax()])
