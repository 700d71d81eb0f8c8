"""The videos that enrolment learns from, and the features that the frozen model gives them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from fourdet.datasets.catalog import Entry
from fourdet.datasets.pieces import window_spans
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.sources import reading
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.predictor import Predictor
from fourdet.runtime.screening import rows_without_strays, screen
from fourdet.runtime.streaming.cuts import stream_cuts

from ..calibration import actions_in

# A stream starts and ends an action a little differently each time.
_MOST_TRIMMED = 0.15
_BATCH = 32


def read_actions(entry: Entry, stream: StreamingRecognizer) -> Iterator[tuple[str, Video]]:
    """Each action of a labelled recording, with its label."""
    reader = stream.inferencer.reader
    names = entry.labels or [str(entry.label)]
    recording = reader.read(entry.path)
    with reading(entry.path):
        for action in actions_in(recording, entry, reader, names):
            video = recording.video.cut(action.frames.start, action.frames.stop)
            filled = np.flatnonzero(np.diff(video.ends, prepend=0))
            if len(filled) > 1:  # A stream leaves out the empty frames around an action too.
                yield names[action.label], video.cut(filled[0], filled[-1] + 1)


def read_idle(entry: Entry, stream: StreamingRecognizer, seconds: float) -> Iterator[Video]:
    """What the stream would classify in a negative, or else its windows of so many seconds."""
    reader = stream.inferencer.reader
    recording = reader.read(entry.path, may_be_empty=True)
    video = recording.video
    spans = stream_cuts(recording, reader, stream) or window_spans(video.timestamps, seconds, None)
    return (piece for span in spans if len((piece := video.cut(*span)).points))


def common_differences(videos: Sequence[Video], predictor: Predictor) -> dict[str, str]:
    """By kind, the ways in which most of the videos are unlike the training data.

    It raises if the model would refuse them, as for another unit. A new action may look as if its
    axes were turned, so that alone is no error.
    """
    screenings = [screen(video, predictor) for video in videos]
    texts = {kind: text for each in screenings for kind, text in each.found.items()}
    for kind in texts.keys() - {'axes'}:
        if 2 * sum(kind in each.faults for each in screenings) > len(videos):
            raise FourdetError(f'The examples do not suit the model: {texts[kind]}.')
    counts = {kind: sum(kind in each.found for each in screenings) for kind in texts}
    return {kind: text for kind, text in texts.items() if 2 * counts[kind] > len(videos)}


def trimmed(video: Video, rng: np.random.Generator) -> Video:
    """The video without a little of each end, unless that takes all its points."""
    head, tail = (rng.uniform(0, _MOST_TRIMMED, 2) * len(video)).round().astype(int)
    shorter = video.cut(head, len(video) - tail)
    return shorter if len(shorter.points) else video


def scrambled(video: Video, rng: np.random.Generator) -> Video:
    """The same points in another motion: the frames shuffled, and the axes swapped and mirrored."""
    points = np.array(video.points)
    middle = np.median(points[:, :3], axis=0)
    axes, signs = rng.permutation(3), rng.choice([-1, 1], 3)
    points[:, :3] = (points[:, :3] - middle)[:, axes] * signs + middle
    turned = dataclasses.replace(video, points=points)
    frames = [turned[frame] for frame in rng.permutation(len(video))]
    return Video.from_frames(frames, timestamps=video.timestamps)


def last_layer_inputs(videos: Iterable[Video], predictor: Predictor) -> Tensor:
    """``[videos, C]``: what the head's last layer gets for each video's middle clip."""
    layer = predictor.backend.model.head.logits
    features = [torch.empty(0, layer.in_features)]
    cleaned = (video.keep_rows(rows_without_strays(video, predictor)) for video in videos)
    clips = (inputs for video in cleaned for inputs, _ in predictor.clips(video, most=1))
    with layer.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].cpu())):
        while some := list(islice(clips, _BATCH)):
            predictor.backend.predict({key: np.stack([x[key] for x in some]) for key in some[0]})
    if any(part.ndim != 2 for part in features):
        raise FourdetError(f"{predictor.backend.path}'s head does not score one feature a clip.")
    return torch.cat(features).double()
