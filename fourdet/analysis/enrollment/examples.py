"""Reads and augments the videos for enrolment, and computes their features."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from fourdet.datasets.catalog import Entry
from fourdet.datasets.pieces import window_spans
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.columns import column_name
from fourdet.io.sources import reading
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.predictor import Predictor
from fourdet.runtime.screening import screen
from fourdet.runtime.streaming.motion import is_detections
from fourdet.runtime.streaming.recorded import stream_cuts

from ..calibration import actions_in

# Examples are trimmed by up to this share, since a stream cuts an action differently each time.
_MOST_TRIMMED = 0.15
_STRENGTHS = 'intensity', 'snr'
# A radar's examples lose up to this share of their points, if this many points remain.
_MOST_FADED, _FEWEST_ECHOES = 0.97, 20


def read_actions(entry: Entry, stream: StreamingRecognizer) -> Iterator[tuple[str, Video]]:
    """Yield the label and the video of each action in a labelled recording."""
    reader = stream.inferencer.reader
    names = entry.labels or [str(entry.label)]
    recording = reader.read(entry.path)
    with reading(entry.path):
        for action in actions_in(recording, entry, reader, names):
            video = recording.video.cut(action.frames.start, action.frames.stop)
            filled = np.flatnonzero(np.diff(video.ends, prepend=0))
            if len(filled) > 1:  # A stream leaves out the empty frames around an action too.
                yield names[action.label], video.cut(filled[0], filled[-1] + 1)


def read_others(entry: Entry, stream: StreamingRecognizer, seconds: float) -> Iterator[Video]:
    """Yield the actions of a recording that need not be labelled. A long one gives windows."""
    for _, video in read_actions(entry, stream):
        is_long = stream.inferencer.predictor.is_long(video)
        spans = window_spans(video.timestamps, seconds, None) if is_long else [(0, len(video))]
        yield from (piece for span in spans if len((piece := video.cut(*span)).points))


def read_idle(entry: Entry, stream: StreamingRecognizer, seconds: float) -> Iterator[Video]:
    """Cut a negative recording into the motions that a stream would find, or else into windows."""
    reader = stream.inferencer.reader
    recording = reader.read(entry.path, may_be_empty=True)
    video = recording.video
    spans = stream_cuts(recording, reader, stream) or window_spans(video.timestamps, seconds, None)
    return (piece for span in spans if len((piece := video.cut(*span)).points))


def common_differences(videos: Sequence[Video], predictor: Predictor) -> dict[str, str]:
    """Describe each way in which most of the videos differ from the training data, by its kind.

    Raises:
        FourdetError: If the model would refuse the videos, for example for their unit. Apparently
            rotated axes are no error, because an unfamiliar action can look like that.
    """
    screenings = [screen(video, predictor) for video in videos]
    texts = {kind: text for each in screenings for kind, text in each.found.items()}
    for kind in texts.keys() - {'axes'}:
        if 2 * sum(kind in each.faults for each in screenings) > len(videos):
            raise FourdetError(f'The examples do not suit the model: {texts[kind]}.')
    counts = {kind: sum(kind in each.found for each in screenings) for kind in texts}
    return {kind: text for kind, text in texts.items() if 2 * counts[kind] > len(videos)}


def strength_column(videos: Sequence[Video], channels: Sequence[str]) -> int | None:
    """Return the column of a radar's echo strengths, or None if the videos have none."""
    sizes = np.concatenate([np.diff(video.ends, prepend=0) for video in videos])
    columns = (3 + place for place, x in enumerate(channels) if column_name(x) in _STRENGTHS)
    return next(columns, None) if is_detections(sizes) else None


def faded(video: Video, column: int | None, rng: np.random.Generator) -> Video:
    """Drop a random share of the weakest echoes, as happens when a person stands further away."""
    if column is None:
        return video
    strengths = video.points[:, column]
    rows = np.flatnonzero(strengths >= np.quantile(strengths, rng.uniform(0, _MOST_FADED)))
    return video.keep_rows(rows) if len(rows) >= _FEWEST_ECHOES else video


def trimmed(video: Video, rng: np.random.Generator) -> Video:
    """Cut a little off each end of the video, unless that would leave no points."""
    head, tail = (rng.uniform(0, _MOST_TRIMMED, 2) * len(video)).round().astype(int)
    shorter = video.cut(head, len(video) - tail)
    return shorter if len(shorter.points) else video


def scrambled(video: Video, rng: np.random.Generator) -> Video:
    """Make a meaningless motion, by shuffling the frames and swapping and mirroring the axes."""
    points = np.array(video.points)
    middle = np.median(points[:, :3], axis=0)
    axes, signs = rng.permutation(3), rng.choice([-1, 1], 3)
    points[:, :3] = (points[:, :3] - middle)[:, axes] * signs + middle
    turned = dataclasses.replace(video, points=points)
    frames = [turned[frame] for frame in rng.permutation(len(video))]
    return Video.from_frames(frames, timestamps=video.timestamps)
