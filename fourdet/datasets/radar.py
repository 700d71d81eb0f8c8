"""mHomeGes and mTransSee (Liu et al., 2020 and 2022): arm gestures seen by a mmWave radar."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.listing import find_named, natural_key
from fourdet.io.progress import Notice
from fourdet.labels import NO_ACTION
from fourdet.registry import DATASETS
from fourdet.spec.segment import Segment

from .info import VideoInfo
from .locating import SECOND_COPY
from .negatives import Negatives, read_negative
from .pieces import PieceDataset, as_segments

# When files are copies of each other, the one whose split comes first here is kept. That way no
# test gesture is trained on.
_PRECEDENCE = ('test', 'val', 'train')
_NAMED_COPIES = 3


@dataclass(frozen=True)
class _File:
    """A CSV file whose name fits the dataset.

    Attributes:
        split: The split of the file's person. People who are not listed count as ``'train'``.
        is_standard: Whether it is a gesture file that the default settings look for.
        left_out: Why the dataset's settings exclude the file, or None if they do not.
    """

    info: VideoInfo
    split: str
    is_standard: bool
    left_out: str | None

    @property
    def path(self) -> Path:
        return self.info.sources[0]

    @property
    def rank(self) -> Any:
        """A sort key. Of several files with the same points, the first one is kept."""
        flaws = self.left_out is not None, not self.is_standard, self.info.label is None
        return _PRECEDENCE.index(self.split), flaws, natural_key(self.info.name)


class RadarGestures(PieceDataset):
    """The base of the radar datasets, whose CSV files each hold many repetitions of one gesture.

    Each repetition becomes a video, and its group is the person. A file that has the same points
    as another one is left out, whichever split the other one is in.

    Args:
        keep_unlabelled: Also read the files whose names give no known gesture, for pre-training.
        drop_last: Leave out the last piece of each file, which is often some other motion. By
            default it is left out of training, but not out of the scores.
        other_people: Also train on the people who are not listed in any split.
    """

    splits = ('train', 'val', 'test', 'all')
    # The radar looks along y, so a lower bound above 0 drops its placeholder points at (0, 0, 0).
    reader = RecordingReader(
        fps=10.0,
        channels=('doppler', 'intensity'),
        bounds=(-100.0, 100.0, 0.001, 100.0, -100.0, 100.0),
        split_gap=8,
    )
    file_name: str
    """A pattern for file names, with the groups ``person``, ``gesture`` and maybe ``reflector``."""
    train_people: Collection[int]
    val_people: Collection[int]
    test_people: Collection[int]
    expected_files: Mapping[str, int]
    """How many gesture files each split had when our results were measured, copies included."""
    misspellings: Mapping[str, str] = {}
    reflectors = False

    def __init__(
        self,
        *args: Any,
        keep_unlabelled: bool = False,
        drop_last: bool | None = None,
        other_people: bool = False,
        **kwargs: Any,
    ) -> None:
        self.keep_unlabelled, self.drop_last = keep_unlabelled, drop_last
        self.other_people = other_people
        super().__init__(*args, **kwargs)

    def list_videos(self) -> list[VideoInfo]:
        files = self._find_files()
        own = [file for file in files if self.split in (file.split, 'all')]
        if all(file.left_out for file in own):
            return []
        self._check_size(own)
        kept = sorted(self._without_copies(files, own), key=lambda info: info.name)
        gestures = [info for info in kept if not self._is_negative(info)]
        negatives = [info for info in kept if self._is_negative(info)]
        return [
            *(piece for pieces in self._cut_all(gestures) for piece in self._without_last(pieces)),
            *(piece for pieces in self._cut_all(negatives) for piece in pieces),
        ]

    def known_files(self) -> dict[Path, str | None]:
        known: dict[Path, str | None] = {x.path: SECOND_COPY for x in self._named_files()}
        return known | {file.path: file.left_out for file in self._find_files()}

    def reader_settings(self) -> Any:
        return self.reader.to_settings()

    def read_video(self, info: VideoInfo) -> Video:
        return self.reader.read(info.path).video

    def _find_files(self) -> list[_File]:
        """List the files of all splits. Of several with the same name, take the shallowest."""
        files: dict[str, _File] = {}
        for file in self._named_files():
            files.setdefault(file.info.name, file)
        return list(files.values())

    def _named_files(self) -> Iterator[_File]:
        labels = {name.lower(): label for label, name in enumerate(self.classes)}
        for match, path in find_named(self.data_root, self.file_name):
            person, gesture = int(match['person']), match['gesture'].lower()
            label = labels.get(self.misspellings.get(gesture, gesture))
            has_reflector = bool(match.groupdict().get('reflector'))
            left_out = self._why_not_person(person)
            if has_reflector and not self.reflectors:
                left_out = 'recorded beside a reflector (to read such files, set reflectors=True)'
            elif label is None and not self.keep_unlabelled and not left_out:
                left_out = 'no known gesture (to pre-train on such files, set keep_unlabelled=True)'
            info = VideoInfo(path.stem.lower(), label, person, path)
            is_standard = self._is_listed(person) and not has_reflector
            yield _File(info, self._split_of(person), is_standard, left_out)

    def _split_of(self, person: int) -> str:
        if person in self.test_people:
            return 'test'
        return 'val' if person in self.val_people else 'train'

    def _is_listed(self, person: int) -> bool:
        return person in (*self.train_people, *self.val_people, *self.test_people)

    def _why_not_person(self, person: int) -> str | None:
        if self.other_people or self._is_listed(person):
            return None
        return 'the person is in no split (to train on such people, set other_people=True)'

    def _is_negative(self, info: VideoInfo) -> bool:
        return False

    def _check_size(self, files: list[_File]) -> None:
        sizes = self.expected_files
        expected = sum(sizes.values()) if self.split == 'all' else sizes[self.split]
        if (found := sum(file.is_standard for file in files)) != expected:
            print_log(
                f'{self.data_root} has {found:,} gesture files of the people in the {self.split} '
                f'split of {self.name}, but our results were measured with {expected:,}. Your '
                'scores will not be comparable with ours.',
                'current',
                logging.WARNING,
            )

    def _without_copies(self, files: list[_File], own: list[_File]) -> list[VideoInfo]:
        """Return the wanted files of this split, except those that repeat an earlier file."""
        wanted = {file.info.name for file in own if not file.left_out}
        # Another dataset may score any file of a held-out person, whatever our own settings are.
        earlier = () if self.split == 'all' else _PRECEDENCE[: _PRECEDENCE.index(self.split)]
        compared = [file for file in files if file.info.name in wanted or file.split in earlier]
        infos = [file.info for file in sorted(compared, key=lambda file: file.rank)]
        originals: dict[str, VideoInfo] = {}
        kept, copies = [], []
        for info, digest in zip(infos, self._digests_of(infos), strict=True):
            original = originals.setdefault(digest, info)
            if info.name in wanted and original is info:
                kept.append(info)
            elif info.name in wanted:
                copies.append(f'{info.sources[0].name} repeats {original.sources[0].name}')
        if copies:
            more = len(copies) - _NAMED_COPIES
            examples = ', '.join(copies[:_NAMED_COPIES]) + (f', and {more} more' * (more > 0))
            count = '1 file that is a copy' if len(copies) == 1 else f'{len(copies)} copied files'
            print_log(Notice(f'{self.name}, {self.split}: left out {count}: {examples}'), 'current')
        return kept

    def _without_last(self, pieces: list[VideoInfo]) -> list[VideoInfo]:
        """Drop the last of one file's pieces, if ``drop_last`` or its default says so."""
        drop_last = self.drop_last
        if drop_last is None:
            is_scored = self.test_mode or self.split in ('val', 'test')
            drop_last = not is_scored and len(pieces) > 1
        return pieces[:-1] if drop_last else pieces


@DATASETS.register_module()
class MHomeGes(RadarGestures):
    """mHomeGes (Liu et al., 2020): ten arm gestures, 1.2 to 3 m from a mmWave radar.

    Each video is one gesture, and its group is the person.

    Args:
        keep_unlabelled: Also read the files whose names give no known gesture, for pre-training.
        drop_last: Leave out the last piece of each file, which is often some other motion. By
            default it is left out of training, but not out of the scores.
        other_people: Also train on the people who are not listed in any split. By default, the
            training people are 804 to 809 and 812 to 815.
        negatives: Also read the ``dailyRandom`` recordings, which hold no gestures, as the class
            ``'no action'``. This dict has the ``window``, ``stride`` and ``parts`` that cut them
            into videos, as in :class:`Recordings`.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = MHomeGes(pipeline, split='val')  # doctest: +SKIP
    """

    folder = 'mhomeges'
    layout = 'files like longGes_1.2m/804/point_804_1.2m_clap.csv'
    classes: Sequence[str] = (
        'circle', 'clap', 'down', 'knock', 'lift', 'pull', 'push', 'up', 'yawn', 'z',
    )  # fmt: skip
    file_name = r'point_(?P<person>\d+)_[\d.]+m_(?P<gesture>.*)\.csv'
    negative_name = r'point_(?P<person>\d+)_tiny\.csv'
    train_people = (804, 805, 806, 807, 808, 809, 812, 813, 814, 815)
    val_people, test_people = (816,), (810, 811, 818, 819)
    expected_files = {'train': 571, 'val': 80, 'test': 221}
    misspellings = {'circcle': 'circle', 'circle]': 'circle', 'zh_z': 'z'}

    def __init__(
        self,
        *args: Any,
        keep_unlabelled: bool = False,
        drop_last: bool | None = None,
        other_people: bool = False,
        negatives: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.negatives = None
        if negatives is not None:
            self.negatives = Negatives.from_settings({**negatives, 'paths': []})
            self.classes = (*self.classes, NO_ACTION)
        super().__init__(
            *args,
            keep_unlabelled=keep_unlabelled,
            drop_last=drop_last,
            other_people=other_people,
            **kwargs,
        )

    def known_files(self) -> dict[Path, str | None]:
        reason = 'daily activity without gestures (to read such files, set negatives)'
        daily = {path: reason for _, path in find_named(self.data_root, self.negative_name)}
        return daily | super().known_files()

    def read_video(self, info: VideoInfo) -> Video:
        if info.path and self._is_negative(info):
            return read_negative(info.path, self.reader)
        return super().read_video(info)

    def _named_files(self) -> Iterator[_File]:
        gestures = list(super()._named_files())
        yield from gestures
        if self.negatives is None or not gestures:
            return
        if not (found := list(find_named(self.data_root, self.negative_name))):
            raise FourdetError(
                f'The config sets negatives, but {self.data_root} has no files like '
                "dailyRandom/point_804_tiny.csv. Download mHomeGes's dailyRandom folder too."
            )
        for match, path in found:
            person = int(match['person'])
            info = VideoInfo(path.stem.lower(), self.classes.index(NO_ACTION), person, path)
            yield _File(info, self._split_of(person), False, self._why_not_person(person))

    def _is_negative(self, info: VideoInfo) -> bool:
        return bool(re.fullmatch(self.negative_name, f'{info.name}.csv'))

    def _marked_spans(self, whole: VideoInfo, video: Video) -> list[Segment] | None:
        if self.negatives and self._is_negative(whole):
            return as_segments(self.negatives.spans(video, self.min_frames), whole.label)
        return None


@DATASETS.register_module()
class MTransSee(RadarGestures):
    """mTransSee (Liu et al., 2022): five arm gestures, 1.2 to 4.8 m from a mmWave radar.

    Each video is one gesture, and its group is the person.

    Args:
        keep_unlabelled: Also read the files whose names give no known gesture, for pre-training.
        drop_last: Leave out the last piece of each file, which is often some other motion. By
            default it is left out of training, but not out of the scores.
        other_people: Also train on the people who are not listed in any split. By default, the
            training people are 1 to 11.
        reflectors: Also read the files that were recorded beside a reflector, such as
            ``1_chair_1.2m_CR.csv``. Each belongs to the split of the person that it starts with.
        args, kwargs: The arguments of :class:`VideoDataset`.

    Example:
        >>> dataset = MTransSee(pipeline, split='val')  # doctest: +SKIP
    """

    folder = 'mtranssee'
    layout = 'files like 1_positionFree/1_1.2m_CR.csv'
    classes = ('CR', 'KO', 'PL', 'PS', 'UP')
    file_name = r'(?P<person>\d+)_(?:(?P<reflector>[a-z].*?)_)?[\d.]+m_(?P<gesture>.*)\.csv'
    train_people, val_people, test_people = range(1, 12), range(12, 15), range(15, 20)
    expected_files = {'train': 715, 'val': 195, 'test': 325}

    def __init__(
        self,
        *args: Any,
        keep_unlabelled: bool = False,
        drop_last: bool | None = None,
        other_people: bool = False,
        reflectors: bool = False,
        **kwargs: Any,
    ) -> None:
        self.reflectors = reflectors
        super().__init__(
            *args,
            keep_unlabelled=keep_unlabelled,
            drop_last=drop_last,
            other_people=other_people,
            **kwargs,
        )
