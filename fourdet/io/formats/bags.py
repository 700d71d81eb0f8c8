"""Opens ROS 1 bags, ROS 2 bags and MCAP files. :mod:`.ros` decodes the messages in them."""

import re
import shutil
import sqlite3
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

from ..decoding import check_limit, decoding, library
from ..listing import visible_entries

# An MCAP file names its profile at byte 17, as a length followed by the name.
_ROS2_PROFILE = b'\4\0\0\0ros2'
_MCAP_END = b'\x89MCAP0\r\n'
# ROS 2 splits a long recording into the files NAME_0, NAME_1 and so on.
_PART = re.compile(r'(.*?)(?:_(\d+))?\.(db3|mcap)(\.zstd)?')
_LONGEST_SECONDS_BETWEEN_PARTS = 2


def is_bag(path: Path) -> bool:
    """Whether a path is a ROS 1 bag, the folder of a ROS 2 bag, or a ``.db3`` or MCAP file."""
    if not path.is_dir():
        return path.suffix.lower() in ('.bag', '.db3', '.mcap')
    if not (any(path.glob('*.db3*')) or any(path.glob('*.mcap*'))):
        return False
    return (path / 'metadata.yaml').is_file() or _holds_an_unfinished_bag(path)


def _parts_in(folder: Path) -> list[Path]:
    return [path for path in visible_entries(folder) if _PART.fullmatch(path.name)]


def _holds_an_unfinished_bag(folder: Path) -> bool:
    """Whether a folder is a bag whose recorder was killed before it wrote ``metadata.yaml``.

    Separate recordings may also be called ``take_0.mcap`` and ``take_1.mcap``. Unlike the parts of
    one bag, they do not follow each other without a pause.
    """
    entries, parts = visible_entries(folder), _parts_in(folder)
    names = [match for path in parts if (match := _PART.fullmatch(path.name))]
    if len({name[1] for name in names}) != 1:
        return False
    if any(x.is_dir() or is_bag(x) for x in entries if x not in parts):
        return False
    name, number, storage, _ = names[0].groups()
    if number != '0':  # The library rosbags names its only file after the folder, with no number.
        return len(parts) == 1 and parts[0].stem == folder.name
    is_named_by_ros = name == folder.name or name.startswith('rosbag2_')
    if len(parts) == 1:
        return is_named_by_ros or storage == 'db3'
    try:
        with ExitStack() as stack:
            spans = [bag.span for bag in _open_parts(folder, stack, warn=False) if bag.span]
    except ValueError:
        return is_named_by_ros  # Reading it reports the fault.
    pauses = (start - end for (_, end), (start, _) in pairwise(spans))
    return all(-1e6 < pause < _LONGEST_SECONDS_BETWEEN_PARTS * 1e9 for pause in pauses)


class Topic(NamedTuple):
    """A topic's message type, such as ``'sensor_msgs/Image'``, and its number of messages."""

    kind: str
    messages: int
    ros1: bool


@cache
def _types(ros1: bool) -> Any:
    """Return rosbags' built-in message types. It would compile a bag's own to Python code."""
    typesys = library('rosbags.typesys')
    return typesys.get_typestore(typesys.Stores['ROS1_NOETIC' if ros1 else 'ROS2_HUMBLE'])


class Bag(ABC):
    """An open bag.

    Attributes:
        topics: Describes the topics by name.
        span: When the first and the last message arrived, in nanoseconds, if there are any.
    """

    topics: dict[str, Topic]
    span: tuple[int, int] | None = None

    @abstractmethod
    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Yield each message's arrival time in nanoseconds, and its bytes."""

    def serialized(self, name: str) -> Iterator[tuple[float, bytes]]:
        """Yield the arrival time in seconds and the bytes of each of a topic's messages."""
        stored = self._stored(name)
        check_limit('FRAMES', self.topics[name].messages)
        while True:
            with decoding('ROS bag'):
                if (entry := next(stored, None)) is None:
                    return
            yield entry[0] / 1e9, entry[1]

    def decode(self, name: str, data: bytes) -> tuple[Any, bytes]:
        """Decode a message of a standard type.

        Returns:
            The message, and the bytes of any fields that a camera's maker has appended to it.
        """
        topic = self.topics[name]
        types, kind = _types(topic.ros1), topic.kind.replace('/', '/msg/')
        with decoding('ROS bag'):
            if not topic.ros1:
                return types.deserialize_cdr(data, kind), b''
            form = types.get_msgdef(kind)
            message, end = form.deserialize_ros1(data, 0, form.cls, types)
            return message, bytes(data[end:])

    def first(self, name: str) -> Any:
        """Decode the first message of a topic."""
        if (entry := next(self.serialized(name), None)) is None:
            raise ValueError(f'it is damaged: the messages of its topic {name} are missing')
        return self.decode(name, entry[1])[0]


class _Rosbag(Bag):
    def __init__(self, path: Path, stack: ExitStack) -> None:
        ros1 = path.suffix.lower() == '.bag' and path.is_file()
        reader = library('rosbags.rosbag1' if ros1 else 'rosbags.rosbag2').Reader
        with decoding('ROS bag'):
            self._reader = stack.enter_context(reader(path))
            self.topics = {
                name: Topic((topic.msgtype or '').replace('/msg/', '/'), topic.msgcount, ros1)
                for name, topic in self._reader.topics.items()
            }
            if self._reader.message_count:
                self.span = self._reader.start_time, self._reader.end_time

    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        connections = [x for x in self._reader.connections if x.topic == name]
        for _, arrival, data in self._reader.messages(connections):
            yield arrival, data


class _Mcap(Bag):
    """An MCAP file. If it is ``unfinished``, the messages up to the cut are read."""

    def __init__(self, path: Path, unfinished: bool = False) -> None:
        self._path, self._unfinished, self.topics = path, unfinished, {}
        self._mcap = library('mcap.reader')
        with decoding('MCAP file'):
            for schema, channel, count in self._counts():
                if schema and channel.message_encoding in ('ros1', 'cdr'):
                    count += getattr(self.topics.get(channel.topic), 'messages', 0)
                    kind = schema.name.replace('/msg/', '/')
                    ros1 = channel.message_encoding == 'ros1'
                    self.topics[channel.topic] = Topic(kind, count, ros1)

    def _counts(self) -> Iterator[tuple[Any, Any, int]]:
        """Yield each channel with its schema and a number of messages, and set ``span``."""
        with self._path.open('rb') as stream:
            summary = None if self._unfinished else self._mcap.make_reader(stream).get_summary()
        if summary and (totals := summary.statistics) and summary.channels:
            self.span = totals.message_start_time, totals.message_end_time
            for channel in summary.channels.values():
                count = totals.channel_message_counts.get(channel.id, 0)
                yield summary.schemas.get(channel.schema_id), channel, count
            return
        for schema, channel, message in self._messages(None):  # The summary is optional.
            self.span = self.span[0] if self.span else message.log_time, message.log_time
            yield schema, channel, 1

    def _messages(self, topics: list[str] | None) -> Iterator[tuple[Any, Any, Any]]:
        with self._path.open('rb') as stream:
            if not self._unfinished:
                reader = self._mcap.make_reader(stream)
                yield from reader.iter_messages(topics, log_time_order=bool(topics))
                return
            try:
                reader = self._mcap.NonSeekingReader(_WholeReads(stream), validate_crcs=True)
                yield from reader.iter_messages(topics, log_time_order=False)
            except EOFError:
                return

    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        return ((message.log_time, message.data) for _, _, message in self._messages([name]))


class _WholeReads(NamedTuple):
    """A stream that raises ``EOFError`` rather than return part of a record."""

    stream: IO[bytes]

    def read(self, size: int) -> bytes:
        if len(data := self.stream.read(size)) < size:
            raise EOFError
        return data


class _Parts(Bag):
    """The files of a ROS 2 bag that has no metadata, one after the other."""

    def __init__(self, parts: list[Bag]) -> None:
        self._parts, self.topics = parts, {}
        for name, topic in (item for part in parts for item in part.topics.items()):
            earlier = getattr(self.topics.get(name), 'messages', 0)
            self.topics[name] = topic._replace(messages=earlier + topic.messages)

    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        return (x for part in self._parts if name in part.topics for x in part._stored(name))


def _open_parts(folder: Path, stack: ExitStack, warn: bool = True) -> list[Bag]:
    parts: list[Bag] = []
    for path in _parts_in(folder):
        if path.suffix == '.zstd':
            raise ValueError(
                f'it has no metadata.yaml, and {path.name} is compressed. Unpack it with '
                'zstd -d --rm'
            )
        with path.open('rb') as stream:
            stream.seek(max(path.stat().st_size - len(_MCAP_END), 0))
            end = stream.read()
        if not end or (path.suffix == '.mcap' and end != _MCAP_END):
            if warn:
                warnings.warn(f'{path} was not finished, so its end may be missing.', stacklevel=1)
            parts.append(_Mcap(path, unfinished=True))
        else:
            parts.append(_open_file(path, stack))
    return parts


def _open_file(path: Path, stack: ExitStack) -> Bag:
    """Open a file with rosbags, or with mcap if it is an MCAP file that ROS 2 did not write."""
    if path.suffix.lower() == '.mcap':
        with path.open('rb') as stream:
            if stream.read(25)[17:] != _ROS2_PROFILE:
                return _Mcap(path)
    # A killed recorder leaves its last messages in SQLite's log, which rosbags does not look at.
    # Opening the database moves them into it, so that is done to a copy.
    logs = (path.with_name(path.name + ending) for ending in ('-wal', '-journal'))
    if filled := [log for log in logs if log.is_file() and log.stat().st_size]:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        for file in (path, *filled):
            shutil.copyfile(file, scratch / file.name)
        path = scratch / path.name
        with decoding('ROS bag'), closing(sqlite3.connect(path)) as database:
            database.execute('PRAGMA wal_checkpoint(TRUNCATE)')
    return _Rosbag(path, stack)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a bag's file or folder."""
    library('rosbags.typesys')  # Report a missing library before any fault of the file.
    with ExitStack() as stack:
        if not path.is_dir():
            yield _open_file(path, stack)
        elif (metadata := path / 'metadata.yaml').is_file() and metadata.stat().st_size:
            yield _Rosbag(path, stack)
        else:
            yield _Parts(_open_parts(path, stack))
