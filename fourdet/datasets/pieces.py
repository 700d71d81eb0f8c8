"""Datasets whose videos are pieces of longer recordings."""

import dataclasses
import logging
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from mmengine.logging import print_log

from fourdet.io import RecordingReader, Video
from fourdet.spec.segment import Segment

from .base import VideoDataset
from .info import VideoInfo


def recording_of(video: str) -> str:
    """The name of the recording that a video is, or is a piece of."""
    return re.sub(r'\[\d+:\d+\]$', '', video)


def as_segments(spans: Iterable[tuple[int, int]], label: int | None) -> list[Segment]:
    """Segments with one label, from the position of each one's first frame and of the next one."""
    return [Segment(frames=range(start, stop), label=label) for start, stop in spans]


class PieceDataset(VideoDataset):
    """Caches each recording whole. ``_cut_all`` then makes a video of each of its pieces.

    Args:
        min_frames: Leave out stretches between pauses that have fewer frames.
    """

    reader: RecordingReader

    def __init__(self, *args: Any, min_frames: int = 3, **kwargs: Any) -> None:
        self.min_frames = min_frames
        self._spans: dict[str, tuple[str, int, int]] = {}
        self._wholes: dict[str, VideoInfo] = {}
        super().__init__(*args, **kwargs)

    def _marked_spans(self, whole: VideoInfo, video: Video) -> list[Segment] | None:
        """The pieces that labels mark in a recording. With None it is cut at its pauses."""
        return None

    def _windowed(self, whole: VideoInfo, video: Video, spans: list[Segment]) -> list[Segment]:
        """The pieces, with any that are too long cut again."""
        return spans

    def _cut_all(self, wholes: list[VideoInfo]) -> list[list[VideoInfo]]:
        """Each recording's pieces."""
        parts: list[list[VideoInfo]] = []
        too_short = 0
        for whole, key in zip(wholes, self._cache_all(wholes), strict=True):
            video, self._wholes[key] = self._cached_table(key), whole
            if (spans := self._marked_spans(whole, video)) is None:
                pieces = as_segments(self.reader.pieces(video), whole.label)
                spans = [piece for piece in pieces if len(piece.frames) >= self.min_frames]
                too_short += len(pieces) - len(spans)
            parts.append([])
            for span in self._windowed(whole, video, spans):
                start, stop = span.frames.start, span.frames.stop
                name = f'{whole.name}[{start}:{stop}]'
                self._spans[name] = key, start, stop
                piece = dataclasses.replace(whole, name=name, label=span.label, part=[start, stop])
                parts[-1].append(piece)
        if too_short:
            print_log(
                f'{too_short} of {too_short + len(self._spans):,} stretches between pauses have '
                f'under min_frames={self.min_frames} frames, and are in no split.',
                'current',
                logging.WARNING,
            )
        return parts

    def whole_of(self, info: VideoInfo) -> tuple[VideoInfo, slice]:
        """The recording that a video was cut from, and the video's frames in it."""
        if info.name not in self._spans:
            return info, slice(None)
        key, start, stop = self._spans[info.name]
        return self._wholes[key], slice(start, stop)

    def prepare(self, workers: int = 1) -> np.ndarray:
        if not self._spans:
            return super().prepare(workers)
        spans = [self._spans[info.name] for info in self.videos]
        ends = {key: self._cached_table(key).ends for key in {key for key, _, _ in spans}}
        sizes = (np.diff(ends[key], prepend=0)[start:stop] for key, start, stop in spans)
        return np.array([(len(size), (size == 0).sum()) for size in sizes])

    def load_video(self, position: int) -> Any:
        if not self._spans:
            return super().load_video(position)
        key, start, stop = self._spans[self.videos[position].name]
        return dataclasses.replace(self._cached_video(key).cut(start, stop), frame_labels=None)
