"""Opens ROS 1 bags, ROS 2 bags and MCAP files. :mod:`.ros` decodes the messages in them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..libraries import library
from ..limits import check_limit, decoding

# An MCAP file names its profile at byte 17, as a length followed by the name.
_ROS2_PROFILE = b'\4\0\0\0ros2'


def is_bag(path: Path) -> bool:
    """Whether a path is a ROS 1 bag, the folder of a ROS 2 bag, or a ``.db3`` or MCAP file."""
    if path.is_dir():
        stores = (*path.glob('*.db3*'), *path.glob('*.mcap*'))
        return bool(stores) and (path / 'metadata.yaml').is_file()
    return path.suffix.lower() in ('.bag', '.db3', '.mcap')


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
    """An open bag. ``topics`` describes its topics by name."""

    topics: dict[str, Topic]

    @abstractmethod
    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Yield each message's arrival time in nanoseconds, and its bytes."""

    def messages(self, name: str) -> Iterator[tuple[float, Any]]:
        """Yield the arrival time in seconds and the message, for a topic of ``sensor_msgs``."""
        topic, stored = self.topics[name], self._stored(name)
        check_limit('FRAMES', topic.messages)
        types, kind = _types(topic.ros1), topic.kind.replace('/', '/msg/')
        while True:
            with decoding('ROS bag'):
                if (entry := next(stored, None)) is None:
                    return
                arrival, data = entry
                # This call allows the extra fields that some camera makers append to an Image.
                if topic.ros1:
                    form = types.get_msgdef(kind)
                    message = form.deserialize_ros1(data, 0, form.cls, types)[0]
                else:
                    message = types.deserialize_cdr(data, kind)
            yield arrival / 1e9, message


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

    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        connections = [x for x in self._reader.connections if x.topic == name]
        for _, arrival, data in self._reader.messages(connections):
            yield arrival, data


class _Mcap(Bag):
    def __init__(self, path: Path) -> None:
        self._path, self._mcap, self.topics = path, library('mcap.reader'), {}
        with decoding('MCAP file'), path.open('rb') as stream:
            summary = self._mcap.make_reader(stream).get_summary()
            stream.seek(0)
            if summary and summary.statistics and summary.channels:
                counts = summary.statistics.channel_message_counts
                found: Any = [
                    (summary.schemas.get(channel.schema_id), channel, counts.get(channel.id, 0))
                    for channel in summary.channels.values()
                ]
            else:  # The summary is optional, so scan the messages.
                messages = self._mcap.make_reader(stream).iter_messages(log_time_order=False)
                found = ((schema, channel, 1) for schema, channel, _ in messages)
            for schema, channel, count in found:
                if schema and channel.message_encoding in ('ros1', 'cdr'):
                    count += getattr(self.topics.get(channel.topic), 'messages', 0)
                    kind, ros1 = (
                        schema.name.replace('/msg/', '/'),
                        channel.message_encoding == 'ros1',
                    )
                    self.topics[channel.topic] = Topic(kind, count, ros1)

    def _stored(self, name: str) -> Iterator[tuple[int, bytes]]:
        with self._path.open('rb') as stream:
            for _, _, message in self._mcap.make_reader(stream).iter_messages([name]):
                yield message.log_time, message.data


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a bag with rosbags, or with mcap if it is an MCAP file that ROS 2 did not write."""
    library('rosbags.typesys')  # Report a missing library before any fault of the file.
    for_rosbags = True
    if path.suffix.lower() == '.mcap' and path.is_file():
        with path.open('rb') as stream:
            for_rosbags = stream.read(25)[17:] == _ROS2_PROFILE
    with ExitStack() as stack:
        yield _Rosbag(path, stack) if for_rosbags else _Mcap(path)
