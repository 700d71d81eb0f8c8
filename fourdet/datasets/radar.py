"""mHomeGes and mTransSee (Liu et al., 2020 and 2022): arm gestures seen by a mmWave radar."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.listing import find_named
from fourdet.labels import NO_ACTION
from fourdet.registry import DATASETS
from fourdet.spec.segment import Segment

from .info import VideoInfo
from .negatives import Negatives, read_negative
from .pieces import PieceDataset, as_segments


class RadarGestures(PieceDataset):
    """A CSV holds many repetitions of one gesture, and each is a video. A group is a person.

    Args:
        keep_unlabelled: Also take the files whose names give no known gesture, for pre-training.
        drop_last: Leave out each file's last piece, which is usually not its gesture. By default
            only training does, so that scores count every piece.
    """

    splits = ('train', 'val', 'test', 'all')
    # The radar looks along y, so a lower bound above 0 drops its placeholders at (0, 0, 0).
    reader = RecordingReader(
        fps=10.0,
        channels=('doppler', 'intensity'),
        bounds=(-100.0, 100.0, 0.001, 100.0, -100.0, 100.0),
        split_gap=8,
    )
    file_name: str
    """The pattern of a file's name, with the groups ``person`` and ``gesture``."""
    val_people: Collection[int]
    test_people: Collection[int]
    misspellings: Mapping[str, str] = {}
    copies: Collection[str] = ()
    """The names of files that repeat another person's file."""

    def __init__(
        self,
        *args: Any,
        keep_unlabelled: bool = False,
        drop_last: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.keep_unlabelled, self.drop_last = keep_unlabelled, drop_last
        super().__init__(*args, **kwargs)

    def _label(self, gesture: str) -> int | None:
        labels = {name.lower(): label for label, name in enumerate(self.classes)}
        return labels.get(self.misspellings.get(gesture.lower(), gesture.lower()))

    def list_videos(self) -> list[VideoInfo]:
        found: dict[str, VideoInfo] = {}
        for match, path in find_named(self.data_root, self.file_name):
            person, name = int(match['person']), path.stem.lower()
            if self._is_in_split(person) and name not in self.copies:
                found.setdefault(name, VideoInfo(name, self._label(match['gesture']), person, path))
        files = [info for _, info in sorted(found.items())]
        unlabelled = [info.name for info in files if info.label is None]
        if unlabelled and not self.keep_unlabelled:
            message = f'{self.name} leaves out the files that name no gesture: {unlabelled}.'
            print_log(message, 'current', logging.WARNING)
            files = [info for info in files if info.label is not None]
        return [piece for pieces in self._cut_all(files) for piece in self._kept(pieces)]

    def _kept(self, pieces: list[VideoInfo]) -> list[VideoInfo]:
        """Those of one file's pieces that the dataset uses."""
        drop_last = self.drop_last
        if drop_last is None:
            is_scored = self.test_mode or self.split in ('val', 'test')
            drop_last = not is_scored and len(pieces) > 1
        return pieces[:-1] if drop_last else pieces

    def _is_in_split(self, person: Any) -> bool:
        if person in self.test_people:
            return self.split in ('test', 'all')
        return self.split in ('val' if person in self.val_people else 'train', 'all')

    def reader_settings(self) -> Any:
        return self.reader.to_settings()

    def read_video(self, info: VideoInfo) -> Video:
        return self.reader.read(info.path).video


@DATASETS.register_module()
class MHomeGes(RadarGestures):
    """mHomeGes (Liu et al., 2020): ten arm gestures, 1.2 to 3 m from a mmWave radar.

    A group is a person.

    Args:
        keep_unlabelled: Also take the files whose names give no known gesture, for pre-training.
        drop_last: Leave out each file's last piece, which is usually not its gesture. By default
            only training does, so that scores count every piece.
        negatives: Also read the ``dailyRandom`` recordings, which hold no gestures, as the class
            ``'no action'``. It has the ``window``, ``stride`` and ``parts`` that cut them, as in
            :class:`Recordings`.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = MHomeGes(pipeline, split='val')  # doctest: +SKIP
    """

    folder = 'mhomeges'
    layout = 'files like longGes_1.2m/804/point_804_1.2m_clap.csv'
    classes: Sequence[str] = (
        'circle',
        'clap',
        'down',
        'knock',
        'lift',
        'pull',
        'push',
        'up',
        'yawn',
        'z',
    )
    file_name = r'point_(?P<person>\d+)_[\d.]+m_(?P<gesture>.*)\.csv'
    val_people, test_people = (816,), (810, 811, 818, 819)
    copies = ('point_806_1.8m_z',)  # A copy of a file of test person 810.
    misspellings = {'circcle': 'circle', 'circle]': 'circle', 'zh_z': 'z'}
    negative_name = r'point_(?P<person>\d+)_tiny\.csv'

    def __init__(
        self,
        *args: Any,
        keep_unlabelled: bool = False,
        drop_last: bool | None = None,
        negatives: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.negatives = None
        if negatives is not None:
            self.negatives = Negatives.from_settings({**negatives, 'paths': []})
            self.classes = (*self.classes, NO_ACTION)
        super().__init__(*args, keep_unlabelled=keep_unlabelled, drop_last=drop_last, **kwargs)

    def list_videos(self) -> list[VideoInfo]:
        gestures = super().list_videos()
        if self.negatives is None or not gestures:
            return gestures
        label = self.classes.index(NO_ACTION)
        found = {
            path.stem.lower(): VideoInfo(path.stem.lower(), label, int(match['person']), path)
            for match, path in find_named(self.data_root, self.negative_name)
        }
        if not found:
            raise FourdetError(
                f'{self.data_root} has no negatives, like dailyRandom/point_804_tiny.csv. Download '
                "mHomeGes's dailyRandom folder too."
            )
        files = [info for _, info in sorted(found.items()) if self._is_in_split(info.group)]
        return gestures + [piece for pieces in self._cut_all(files) for piece in pieces]

    def read_video(self, info: VideoInfo) -> Video:
        if self.negatives and info.path and info.label == self.classes.index(NO_ACTION):
            return read_negative(info.path, self.reader)
        return super().read_video(info)

    def _marked_spans(self, whole: VideoInfo, video: Video) -> list[Segment] | None:
        if self.negatives and whole.label == self.classes.index(NO_ACTION):
            return as_segments(self.negatives.spans(video, self.min_frames), whole.label)
        return None


@DATASETS.register_module()
class MTransSee(RadarGestures):
    """mTransSee (Liu et al., 2022): five arm gestures, 1.2 to 4.8 m from a mmWave radar.

    A group is a person.

    Args:
        keep_unlabelled: Also take the files whose names give no known gesture, for pre-training.
        drop_last: Leave out each file's last piece, which is usually not its gesture. By default
            only training does, so that scores count every piece.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = MTransSee(pipeline, split='val')  # doctest: +SKIP
    """

    folder = 'mtranssee'
    layout = 'files like 1/1_1.2m_CR.csv'
    classes = ('CR', 'KO', 'PL', 'PS', 'UP')
    file_name = r'(?P<person>\d+)_[\d.]+m_(?P<gesture>.*)\.csv'
    val_people, test_people = range(12, 15), range(15, 20)
