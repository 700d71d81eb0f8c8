"""A pre-trained encoder as a config's start: what it needs, and whether it suits the data."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmengine.dataset import default_collate

from fourdet.checkpoint import (
    check_stored_config,
    load_weights,
    read_checkpoint,
    require_file,
    to_builtins,
)
from fourdet.checkpoint.sources import shipped_weights
from fourdet.checkpoint.stored_config import build_on_meta_device, find_part
from fourdet.datasets import VideoDataset
from fourdet.errors import FourdetError
from fourdet.io.columns import UNNAMED, column_name
from fourdet.models.base import pooled_features
from fourdet.registry import MODELS, build_part
from fourdet.spec.arguments import defaults_of
from fourdet.structures import Clip

from .sizes import MOST_SPARSE_POINTS, Sizes, rounded

# The argument that is a length, for each pipeline step that has one.
_LENGTHS = {'NormalizePoints': 'unit', 'CropAroundMedian': 'radius'}
# Subjects differ in size by up to this factor. Beyond it, the unit of length must differ.
_SAME_UNIT = 2.0
_SAME_CHANNEL_SCALE = 10.0
_MOST_PROBED, _LEAST_PROBED = 400, 10
# How points are drawn is nothing that an encoder depends on, so a new config takes the default.
_NOT_LEARNED = ('systematic', 'jitter')


@dataclass
class Encoder:
    """What a checkpoint says of its encoder and of that encoder's input.

    Attributes:
        source: The shipped name, or else the absolute path.
        model: The config of the whole model.
        weights: That model's state dict.
        channels: The names of the channels beside xyz that it was trained on.
        frames: The length of its clips.
        steps: Its test pipeline, between the frame sampler and ``PackClip``.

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

    @classmethod
    def read(cls, checkpoint: str) -> 'Encoder':
        """Read a checkpoint from a file, a work directory, a URL or a shipped name."""
        path, stored = require_file(checkpoint), read_checkpoint(checkpoint)
        model, pipeline = stored['meta'].get('model') or {}, stored['meta'].get('test_pipeline')
        check_stored_config(pipeline, checkpoint)
        embedder: Any = build_on_meta_device(model, stored['state_dict'], checkpoint).embedder
        if not pipeline or str(model['type']).endswith('Segmenter'):
            raise FourdetError(
                f'--pretrained takes a pre-training or a classifier that fourdet trained, and '
                f'{checkpoint} is none. For other weights, use `fourdet train --load-from`.'
            )
        reader = (stored['meta'].get('dataset_meta') or {}).get('reader') or {}
        count = embedder.point_features or 0
        return cls(
            checkpoint if shipped_weights().get(checkpoint) == path else str(path.resolve()),
            model,
            stored['state_dict'],
            list(reader.get('channels') or [f'{UNNAMED}{4 + n}' for n in range(count)]),
            pipeline[0]['num_frames'],
            [_stated(step, 'test_pipeline', _NOT_LEARNED) for step in pipeline[1:-1]],
        )

    def settings_of(self, part: str, sizes: Sizes) -> dict[str, Any]:
        """The config of the ``'embedder'`` or the ``'backbone'``, less today's defaults."""
        settings = _stated(self.model[part], part)
        # Dense frames get the outlier filter even if the encoder was pre-trained without it.
        if self.model[part].get('min_neighbors') == 0 and not sizes.sparse:
            settings['min_neighbors'] = 2
        return settings

    def choose_channels(
        self, available: Sequence[str], given: Sequence[str] | None, remarks: list[str]
    ) -> list[str]:
        """The data's columns that stand for the encoder's channels, in the encoder's order."""
        offered = list(available if given is None else given)
        by_name = {column_name(name): name for name in offered}
        wanted = list(map(column_name, self.channels))
        if by_name.keys() >= set(wanted) and (given is None or len(given) == len(wanted)):
            return [by_name[name] for name in wanted]
        is_unnamed = any(all(n.startswith(UNNAMED) for n in side) for side in (wanted, by_name))
        if len(offered) == len(wanted) and (given is not None or is_unnamed):
            remarks.append(f"Warning: {offered} are taken for the encoder's {self.channels}")
            return offered
        raise FourdetError(
            f'{self.source} does not suit these recordings: it takes the channels {self.channels} '
            f'beside xyz, and they give {offered}. If those are the same under other names, list '
            'them in that order with --channels. Or else pre-train on your own recordings.'
        )

    def adapt(self, sizes: Sizes) -> list[str]:
        """Put the pipeline's lengths into the data's unit. Returns remarks on the fit."""
        remarks, step_of = [], {step['type']: step for step in self.steps}
        unit = step_of.get('NormalizePoints', {}).get('unit')
        if isinstance(unit, int | float) and not 1 / _SAME_UNIT < sizes.unit / unit < _SAME_UNIT:
            for kind in step_of.keys() & _LENGTHS.keys():
                length = step_of[kind][_LENGTHS[kind]]
                step_of[kind][_LENGTHS[kind]] = rounded(length * sizes.unit / unit)
            remarks.append(
                f"Lengths here are about {sizes.unit / unit:.3g} times those of the encoder's "
                'data, and are scaled to match'
            )
        points = step_of.get('SamplePoints', {}).get('num_points', sizes.points)
        if sizes.sparse != (points <= MOST_SPARSE_POINTS):
            remarks.append(
                f'Warning: {self.source} may not suit these recordings: it takes frames of '
                f'{points} points, and these typically have {sizes.typical_points:,}'
            )
        if scaling := step_of.get('NormalizeFeatures'):
            for place, scale in enumerate(scaling['scale'][: len(self.channels)]):
                ratio = sizes.feature_scale[place] / scale
                is_off = not 1 / _SAME_CHANNEL_SCALE < ratio < _SAME_CHANNEL_SCALE
                if is_off and place not in scaling.get('relative', ()):
                    remarks.append(
                        f'Warning: {self.channels[place]} spreads {ratio:.3g} times as far as the '
                        "encoder expects. If its unit differs, change NormalizeFeatures's scale"
                    )
        return remarks

    def probe(self, dataset: VideoDataset, positions: list[int]) -> list[str]:
        """Remarks on the frozen encoder's nearest-neighbour accuracy, beside an untrained one's."""
        positions = np.random.default_rng(0).permutation(positions)[:_MOST_PROBED].tolist()
        labels = np.array([dataset.videos[position].label for position in positions])
        groups = np.array([str(dataset.videos[position].group) for position in positions])
        # A neighbour must be another person's, where people are known.
        may_match = groups[:, None] != groups
        if not may_match.any():
            may_match = ~np.eye(len(labels), dtype=bool)
        scored = (may_match & (labels[:, None] == labels)).any(axis=1)
        if scored.sum() < _LEAST_PROBED:
            return [f'Too few videos of a class to measure whether {self.source} suits them']
        sampler = {'type': 'SpreadFrames', 'num_frames': self.frames}
        dataset = dataset.for_evaluation([sampler, *self.steps, {'type': 'PackClip'}])
        clips = [Clip.from_batch(default_collate([dataset[position]])) for position in positions]
        scores = []
        for trained in (True, False):
            features = self._embed(clips, trained)
            nearest = np.where(may_match, features @ features.T, -np.inf).argmax(axis=1)
            scores.append(100 * (labels[nearest] == labels)[scored].mean())
        remarks = [
            f'Frozen, {self.source} gives {scores[0]:.0f}% of {scored.sum()} training videos a '
            f'nearest neighbour of their class. An untrained encoder gives {scores[1]:.0f}%'
        ]
        if scores[0] <= scores[1] and scores[0] < 90:
            remarks.append(
                f'Warning: {self.source} does not suit these recordings, as it does no better '
                'than an untrained encoder. Check the axes against its card, or pre-train on '
                'your own recordings'
            )
        return remarks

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
    """The arguments of a stored part that a config has to state, since they are not defaults."""
    defaults = to_builtins(defaults_of(find_part(key, cfg['type'])))
    return {
        name: value
        for name, value in to_builtins(cfg, without).items()
        if name not in defaults or value != defaults[name]
    }
