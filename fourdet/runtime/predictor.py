"""Cuts a video into clips, and runs the model on them."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from fourdet.checks.model_fit import match_channels
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.benchmarks import BenchmarkReader
from fourdet.io.decoding import check_limit
from fourdet.io.sources import reading
from fourdet.spec.model import ModelSpec
from fourdet.transforms import ClipData, FrameSampler
from fourdet.transforms.pipeline import Pipeline, seed_by_number

from .backends import Backend, Batch
from .tasks import Sample, find_task
from .tasks.embedding import Embedding

_MOST_VIEWS = 1000


class Predictor:
    """Cuts a video into clips as the model's test pipeline does, and runs the model on them.

    A :class:`Task` is given a predictor to compute its answers.

    Args:
        backend: The model, with its spec.
        reader: Settings that override those of the model's reader.

    Attributes:
        pipeline: The model's test pipeline.
        reader: The reader for the model's inputs.
        task: The model's task.

    Example:
        >>> predictor = Inferencer('msr').predictor
        >>> video = predictor.reader.read(100 * np.random.rand(8, 300, 3)).video
        >>> predictor.task.merge(predictor.predict(video)).shape
        (20,)
    """

    def __init__(self, backend: Backend, reader: Mapping[str, Any] | None = None) -> None:
        self.backend, self.batch_size, self._earlier_clips = backend, 8, 0
        self.task = find_task(self.spec.task)
        if not self.spec.pipeline:
            raise FourdetError(
                f'{backend.path} does not store a test pipeline, which is normal for a converted '
                'checkpoint. Use `fourdet test` with a config, or prepare the clips yourself and '
                'use `init_model`.'
            )
        with reading(backend.path):
            self.pipeline = build_test_pipeline(self.spec.pipeline)
        settings = {**dataclasses.asdict(self.spec.reader), **(reader or {})}
        if self.task.labels_points:
            settings['max_points'] = None
        self.reader = RecordingReader.from_settings(settings)
        if benchmark := self.spec.unconverted:
            in_pixels = _takes_pixels(self.spec, self.pipeline)
            self.reader = BenchmarkReader(**settings, benchmark=benchmark, in_pixels=in_pixels)
        if len(self.reader.channels) != (count := len(self.spec.reader.channels)):
            raise FourdetError(
                f'{backend.path} takes {count} channels besides x, y and z, but the reader has '
                f'{list(self.reader.channels)}.'
            )

    @property
    def sampler(self) -> FrameSampler:
        """The test pipeline's first step, which chooses the frames of each clip."""
        return self.pipeline.transforms[0]

    @property
    def is_tiled(self) -> bool:
        """Whether the pipeline cuts each scan into tiles."""
        return self.pipeline.is_tiled

    @property
    def rates_completeness(self) -> bool:
        """Whether the model can tell a whole action from a fragment or a mixture."""
        return self.backend.rates_completeness

    @property
    def spec(self) -> ModelSpec:
        """The model's spec, including any change to ``model.classes`` since it was loaded."""
        spec, classes = self.backend.spec, getattr(self.backend.model, 'classes', None)
        if classes is None or list(classes) == spec.classes:
            return spec
        return dataclasses.replace(spec, classes=list(classes))

    def is_long(self, video: Video) -> bool:
        """Whether a classifier's input may hold several actions, and so is searched for events."""
        if not self.task.rates_windows:
            return False
        if self.reader.split_gap is not None and not self.rates_completeness:
            return False  # Such a model classifies each piece between the reader's gaps instead.
        has_pieces = len(self.reader.pieces(video)) > 1
        return has_pieces or bool(np.ptp(video.timestamps) > self.spec.longest_action)

    def with_batch_size(self, batch_size: int) -> 'Predictor':
        """Return a copy that runs ``batch_size`` clips through the model at once."""
        if batch_size < 1:
            raise FourdetError(f'The batch size must be at least 1, got {batch_size}.')
        other = copy.copy(self)
        other.batch_size = batch_size
        return other

    def after_clips(self, count: int) -> 'Predictor':
        """Return a copy for a later part of a recording, which ``count`` clips precede.

        A clip's number seeds its sampling, so the part gets the points it would get in the whole
        recording.
        """
        other = copy.copy(self)
        other._earlier_clips = count
        return other

    def in_model_order(self, video: Video) -> Video:
        """Put the channels of a video from :attr:`reader` into the model's order."""
        places = match_channels(self.spec.reader.channels, self.reader.channels)
        columns = [0, 1, 2, *(3 + place for place in places if place is not None)]
        if columns == sorted(columns):
            return video
        return dataclasses.replace(video, points=video.points[:, columns])

    def clips(self, video: Video, most: int | None = None) -> Iterator[tuple[Batch, Sample]]:
        """Yield the model's inputs and the annotations for each clip of a video.

        Args:
            most: Yield at most this many clips, from the middle of the video.
        """
        count = max(self.sampler.count_clips(len(video)), 1)
        first = 0 if most is None else max((count - most) // 2, 0)
        return self._clips(video, range(first, count)[:most], self._earlier_clips)

    def _clips(
        self, video: Video, indices: range, earlier_clips: int = 0
    ) -> Iterator[tuple[Batch, Sample]]:
        video = with_centers(self.in_model_order(video), self.pipeline)
        channels = self.spec.reader.channels
        for index in indices:
            rng = seed_by_number(earlier_clips + index)
            inputs, annotations = unpack(self.pipeline.make_clip(video, index, channels, rng))
            yield inputs, {**annotations, 'video_length': len(video)}

    def predict(self, video: Video, most_clips: int | None = None) -> Iterator[Sample]:
        """Yield each clip's annotations, together with the model's prediction for it."""
        return self._run(self.backend.predict, self.task.prediction, self.clips(video, most_clips))

    def predict_part(self, video: Video, clips: range, earlier_clips: int) -> Iterator[Sample]:
        """Like :meth:`predict`, but for chosen clips of a stream's latest frames.

        Args:
            clips: The indices of the clips within ``video``.
            earlier_clips: The number of clips that the stream had before ``video``. With it, each
                clip samples the same points as it would offline.
        """
        chosen = self._clips(video, clips, earlier_clips)
        return self._run(self.backend.predict, self.task.prediction, chosen)

    def rate(self, videos: Sequence[Video]) -> tuple[np.ndarray, np.ndarray | None]:
        """Run a classifier once on the middle clip of each video.

        Returns:
            The ``[videos, classes]`` probabilities, and the ``[videos]`` completeness or None.
        """
        return self.backend.rate(_stacked([next(self.clips(x, most=1))[0] for x in videos]))

    def embed_quickly(self, videos: Sequence[Video]) -> np.ndarray:
        """Return ``[videos, C]`` pooled features, each from its video's middle clip alone."""
        clips = (clip for video in videos for clip in self.clips(video, most=1))
        field = Embedding.prediction
        return np.array([sample[field] for sample in self._run(self.backend.embed, field, clips)])

    def embed(self, video: Video) -> np.ndarray:
        """Return the video's ``[C]`` feature, scaled to length 1."""
        samples = self._run(self.backend.embed, Embedding.prediction, self.clips(video))
        return Embedding().merge(samples)

    def _run(
        self, model: Callable, field: str, clips: Iterator[tuple[Batch, Sample]]
    ) -> Iterator[Sample]:
        while some := list(islice(clips, self.batch_size)):
            inputs, samples = zip(*some, strict=True)
            for sample, output in zip(samples, model(_stacked(inputs)), strict=True):
                yield {**sample, field: output}


def _stacked(clips: Sequence[Batch]) -> Batch:
    return {name: np.stack([clip[name] for clip in clips]) for name in clips[0]}


def _takes_pixels(spec: ModelSpec, pipeline: Pipeline) -> bool:
    """Work out whether a model of hands takes pixel coordinates. Checkpoints do not say.

    Pixels are counted from the image's corner and so are positive, whereas a camera's x and y lie
    around 0. Without a profile, the pipeline tells: only the recipes for pixels have a separate
    unit for each axis.
    """
    if spec.profile and 'place' in spec.profile.ranges:
        return min(spec.profile.ranges['place'][0][:2]) > 0
    return isinstance(pipeline.unit, tuple)


def build_test_pipeline(configs: Sequence[Mapping[str, Any]]) -> Pipeline:
    """Build a stored pipeline. Raise ``ValueError`` if its clips are too large or too many."""
    try:
        points = max(int(cfg.get('num_points', 1)) for cfg in configs)
        check_limit('POINTS', int(configs[0].get('num_frames', 1)) * points)
        if max(configs[0].get('num_clips', 1), configs[0].get('views', 1)) > _MOST_VIEWS:
            raise ValueError(f'its test pipeline asks for more than {_MOST_VIEWS:,} views')
    except (TypeError, AttributeError, KeyError) as error:
        raise ValueError(f'its test pipeline is damaged ({error})') from error
    return Pipeline.from_configs(configs)


def with_centers(video: Video, pipeline: Pipeline) -> Video:
    """If the pipeline needs frame centres and the video has none, use the video's median."""
    if video.centers is not None or not pipeline.needs_center:
        return video
    middle = np.median(video.points[:, :3], axis=0)
    return dataclasses.replace(video, centers=np.tile(middle, (len(video), 1)))


def unpack(clip: dict[str, Any]) -> tuple[Batch, Sample]:
    """Split a pipeline's result into the model's inputs and the clip's annotations."""
    if 'data_samples' in clip:  # A plugin's last step has already packed the clip.
        inputs = {name: np.asarray(x) for name, x in clip.items() if name != 'data_samples'}
        return inputs, clip['data_samples'].to_dict()
    clip = ClipData(clip)
    return clip.model_inputs(), clip.annotations()
