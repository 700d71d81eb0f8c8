"""Reads a pre-trained encoder, adapts its pipeline to new data, and tests whether it suits them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.dataset import default_collate

from fourdet.checkpoint import (
    build_stored_model,
    check_stored_config,
    load_weights,
    read_checkpoint,
    require_file,
    to_builtins,
)
from fourdet.checkpoint.sources import shipped_weights
from fourdet.checkpoint.stored_config import find_part
from fourdet.checks.orientation import Orientation
from fourdet.datasets import VideoDataset
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.columns import UNNAMED, column_name
from fourdet.io.sources import reading
from fourdet.models.base import pooled_features
from fourdet.registry import MODELS, TRANSFORMS, build_part
from fourdet.runtime.tasks import find_task
from fourdet.spec.arguments import defaults_of
from fourdet.structures import Clip
from fourdet.transforms.pipeline import Pipeline, seed_by_number

from .sizes import MOST_SPARSE_POINTS, Sizes, rounded

# Subjects may differ in size by up to this factor. A larger difference means another unit.
_SAME_UNIT = 2.0
_SAME_CHANNEL_SCALE = 10.0
_MOST_PROBED, _LEAST_PROBED = 400, 10
# These arguments only decide how points are drawn. An encoder does not depend on them, so a new
# config uses their defaults.
_NOT_LEARNED = ('systematic', 'jitter')


class Probe(NamedTuple):
    """The nearest-neighbour accuracy of a frozen encoder on the training videos.

    Attributes:
        source: The encoder's name.
        videos: The number of videos that were scored, or 0 if there were too few.
        trained: The encoder's accuracy, in percent.
        untrained: The accuracy of the same model with random weights, in percent.
    """

    source: str
    videos: int = 0
    trained: float = 0.0
    untrained: float = 0.0

    @property
    def summary(self) -> str:
        """Both scores, as a clause that can follow a colon."""
        return (
            f'without any fine-tuning, {self.source} reaches {self.trained:.0f}% nearest-neighbour '
            f'accuracy on {self.videos} training videos, and an untrained encoder reaches '
            f'{self.untrained:.0f}%'
        )

    def remarks(self) -> list[str]:
        """The report's lines about an encoder that the user chose."""
        if not self.videos:
            return [f'The classes have too few videos to measure whether {self.source} suits them']
        remarks = [self.summary[0].upper() + self.summary[1:]]
        if self.trained <= self.untrained and self.trained < 90:
            remarks.append(
                f'Warning: {self.source} does not suit these recordings, as it does no better '
                'than an untrained encoder. Check that your axes match those in its model card '
                '(see --axes), or pre-train on your own recordings'
            )
        return remarks


@dataclass
class Encoder:
    """A checkpoint's encoder, and the input that it expects.

    Attributes:
        source: The name of the shipped weights, or else the checkpoint's absolute path.
        model: The config of the whole model.
        weights: The state dict of the whole model.
        channels: The names of the channels besides xyz that it was trained on.
        frames: The number of frames in its clips.
        steps: The steps of its test pipeline between the frame sampler and ``PackClip``.
        reader: The reader of the recordings that it was trained on.
        orientation: Statistics that show which way up and round its training subjects were. Only
            an encoder that :attr:`takes_any_unit` has them.

    Example:
        >>> Encoder.read('uni4d_radar').frames
        12
    """

    source: str
    model: dict[str, Any]
    weights: dict[str, torch.Tensor]
    channels: list[str]
    frames: int
    steps: list[dict[str, Any]]
    reader: RecordingReader
    orientation: Orientation | None = None

    @classmethod
    def read(cls, checkpoint: str) -> 'Encoder':
        """Read a checkpoint from a file, a work directory, a URL or a shipped name."""
        path, stored = require_file(checkpoint), read_checkpoint(checkpoint)
        model, pipeline = stored.spec.model or {}, stored.spec.pipeline
        check_stored_config(pipeline, checkpoint)
        built = build_stored_model(model, checkpoint)
        if not pipeline or find_task(built.task).labelled in ('frames', 'points'):
            raise FourdetError(
                f'--pretrained cannot use {checkpoint}. It needs a pre-trained model or a '
                'classifier that was trained with fourdet. To start from other weights, use '
                '`fourdet train --load-from`.'
            )
        reader = (stored.spec.dataset_meta or {}).get('reader') or {}
        count = built.embedder.point_features or 0
        with reading(checkpoint):
            spec = stored.spec.for_model(built.task, count, None)
        encoder = cls(
            path.stem if path in shipped_weights().values() else str(path.resolve()),
            model,
            stored.weights,
            list(reader.get('channels') or [f'{UNNAMED}{4 + n}' for n in range(count)]),
            Pipeline.describe(pipeline).num_frames or 1,
            [_stated(step, 'test_pipeline', _NOT_LEARNED) for step in pipeline[1:-1]],
            spec.reader,
        )
        if encoder.takes_any_unit and spec.profile:
            encoder.orientation = spec.profile.orientation
        return encoder

    @property
    def takes_any_unit(self) -> bool:
        """Whether its pipeline scales every subject to the same size, as with ``people``."""
        return Pipeline.describe(self.steps).normalizes_subject

    @property
    def sampling(self) -> list[dict[str, Any]]:
        """The steps before the subject is normalised. Simulated sensor faults go after these."""
        pipeline = Pipeline.describe(self.steps)
        return self.steps[: pipeline.before_normalizing] if pipeline.normalizes_subject else []

    def settings_of(self, part: str, sizes: Sizes) -> dict[str, Any]:
        """The config of the ``'embedder'`` or the ``'backbone'``, without its default values."""
        settings = _stated(self.model[part], part)
        # Dense frames get the outlier filter even if the encoder was pre-trained without it.
        if self.model[part].get('min_neighbors') == 0 and not sizes.sparse:
            settings['min_neighbors'] = 2
        return settings

    def epochs(self, sizes: Sizes) -> int:
        """The number of 100-step epochs. ``people`` needs far fewer than random weights do."""
        return max(5, sizes.epochs // 5) if self.takes_any_unit else sizes.epochs

    def choose_channels(
        self, available: Sequence[str], given: Sequence[str] | None, remarks: list[str]
    ) -> list[str]:
        """Choose the data's columns that match the encoder's channels, in the encoder's order.

        Args:
            available: The columns that the recordings have.
            given: The columns that the user named with ``--channels``, if any.
            remarks: The report, which gets a warning if columns are matched by position.
        """
        offered = list(available if given is None else given)
        by_name = {column_name(name): name for name in offered}
        wanted = list(map(column_name, self.channels))
        if by_name.keys() >= set(wanted) and (given is None or len(given) == len(wanted)):
            return [by_name[name] for name in wanted]
        is_unnamed = any(all(n.startswith(UNNAMED) for n in side) for side in (wanted, by_name))
        if len(offered) == len(wanted) and (given is not None or is_unnamed):
            remarks.append(
                f"Warning: the columns {offered} are used as the encoder's channels {self.channels}"
            )
            return offered
        raise FourdetError(
            f'{self.source} needs the channels {self.channels} besides xyz, but the recordings '
            f'have {offered}. If they hold the same quantities under other names, list them with '
            "--channels in the encoder's order. Otherwise, pre-train on your own recordings."
        )

    def adapt(self, sizes: Sizes) -> list[str]:
        """Convert the lengths in :attr:`steps` to the data's unit, and return report lines."""
        remarks, pipeline = [], Pipeline.describe(self.steps)
        unit = pipeline.unit
        if isinstance(unit, int | float) and not 1 / _SAME_UNIT < sizes.unit / unit < _SAME_UNIT:
            for index, names in pipeline.length_arguments.items():
                step = self.steps[index]
                values = defaults_of(type(pipeline.transforms[index])) | step
                step.update({name: rounded(values[name] * sizes.unit / unit) for name in names})
            remarks.append(
                f'Lengths in these recordings are about {sizes.unit / unit:.3g} times those in the '
                "encoder's training data, so they are rescaled to match"
            )
        points = pipeline.num_points or sizes.points
        if sizes.sparse != (points <= MOST_SPARSE_POINTS):
            remarks.append(
                f'Warning: {self.source} may not suit these recordings. It expects {points} points '
                f'in a frame, and they typically have {sizes.typical_points:,}'
            )
        for scaling in pipeline.feature_scalings:
            for place, scale in enumerate(scaling.scale[: len(self.channels)]):
                ratio = sizes.feature_scale[place] / scale
                is_off = not 1 / _SAME_CHANNEL_SCALE < ratio < _SAME_CHANNEL_SCALE
                if is_off and place not in scaling.relative:
                    remarks.append(
                        f'Warning: the values of {self.channels[place]} vary {ratio:.3g} times as '
                        'much as the encoder expects. If they are in another unit, change the '
                        'scale of NormalizeFeatures in the config'
                    )
        return remarks

    def as_input(self, video: Video, turn: np.ndarray) -> Video:
        """Rotate the video by a ``[3, 3]`` matrix, and keep only the encoder's channels."""
        points = np.array(video.points[:, : 3 + len(self.channels)])
        points[:, :3] = points[:, :3] @ turn.T
        centers = None if video.centers is None else video.centers @ turn.T
        return replace(video, points=points, centers=centers)

    def probe(
        self,
        dataset: VideoDataset,
        positions: list[int],
        turn: np.ndarray,
        fewest: int = _LEAST_PROBED,
    ) -> Probe:
        """Compare the frozen encoder with an untrained one on the videos at these positions.

        A video is scored only if another group has a video of its class. The result is empty if
        fewer than ``fewest`` videos can be scored.
        """
        positions = np.random.default_rng(0).permutation(positions)[:_MOST_PROBED].tolist()
        labels = np.array([dataset.videos[position].label for position in positions])
        groups = np.array([str(dataset.videos[position].group) for position in positions])
        # If the groups are known, a video's neighbour must come from another group.
        may_match = groups[:, None] != groups
        if not may_match.any():
            may_match = ~np.eye(len(labels), dtype=bool)
        scored = (may_match & (labels[:, None] == labels)).any(axis=1)
        if scored.sum() < fewest:
            return Probe(self.source)
        steps = [{'type': 'SpreadFrames', 'num_frames': self.frames}, *self.steps]
        pipeline = Pipeline([build_part(TRANSFORMS, x) for x in [*steps, {'type': 'PackClip'}]])
        videos = (self.as_input(dataset.load_video(position), turn) for position in positions)
        packed = (pipeline.make_clip(x, 0, self.channels, seed_by_number(0)) for x in videos)
        clips = [Clip.from_batch(default_collate([clip])) for clip in packed]
        scores = []
        for trained in (True, False):
            features = self._embed(clips, trained)
            nearest = np.where(may_match, features @ features.T, -np.inf).argmax(axis=1)
            scores.append(100 * (labels[nearest] == labels)[scored].mean())
        return Probe(self.source, int(scored.sum()), *scores)

    @torch.no_grad()
    def _embed(self, clips: list[Clip], trained: bool) -> np.ndarray:
        """``[clips, C]`` features, centred and then L2-normalised."""
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            model = build_part(MODELS, copy.deepcopy(self.model)).eval()
        if trained:
            load_weights(model, self.weights, self.source)
        features = torch.cat([pooled_features(model, clip) for clip in clips])
        return torch.nn.functional.normalize(features - features.mean(dim=0), dim=1).numpy()


def _stated(cfg: dict[str, Any], key: str, without: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments of a stored part that differ from their defaults."""
    defaults = to_builtins(defaults_of(find_part(key, cfg['type'])))
    return {
        name: value
        for name, value in to_builtins(cfg, without).items()
        if name not in defaults or value != defaults[name]
    }
