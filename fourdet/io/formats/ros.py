"""Decodes the point clouds and depth images in a ROS bag."""

import os
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import Columns, Frame, from_depth, from_records, in_one_unit, no_points
from ..depth import Intrinsics
from ..limits import check_complete, check_limit, decoding
from ..settings import ReaderSettings, flag
from .bags import Bag, open_bag
from .png import decode_png

_CLOUD, _IMAGE, _PACKED_IMAGE, _CAMERA = (
    f'sensor_msgs/{kind}' for kind in ('PointCloud2', 'Image', 'CompressedImage', 'CameraInfo')
)
_FIELD_TYPES = dict(enumerate(('i1', 'u1', 'i2', 'u2', 'i4', 'u4', 'f4', 'f8'), 1))
_DEPTH_TYPES = {'16UC1': 'u2', 'mono16': 'u2', 'z16': 'u2', '32FC1': 'f4'}
_COLOUR = re.compile('(?i)colou?r|rgb|registered')
# A compressedDepth message starts with a format code and two floats.
_PACKED_HEADER = struct.Struct('<iff')


def bag_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of one topic, timed by their stamps, or by arrival if the stamps are 0."""
    with open_bag(path) as bag:
        topic, camera = _choose_topic(bag, settings.topic), None
        for place, (arrival, message) in enumerate(bag.messages(topic)):
            if bag.topics[topic].kind == _CLOUD:
                columns, unit = cloud_columns(message), 'm'
            else:
                depth = _depth_image(message)
                camera = camera or _camera_of(bag, topic, depth.shape, settings, path)
                columns = from_depth(depth, settings, camera)
                # These units are laid down in REP 118.
                unit = 'm' if depth.dtype.kind == 'f' else 'mm'
            stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
            yield Frame(in_one_unit(columns, {'x': unit}, settings), place, stamp or arrival)


def _choose_topic(bag: Bag, wanted: str | None) -> str:
    """Return the ``wanted`` topic. By default, take the only topic of clouds or of depth images."""

    def of_kind(kind: str) -> list[str]:
        return sorted(name for name, x in bag.topics.items() if x.kind == kind and x.messages)

    clouds, images = of_kind(_CLOUD), of_kind(_IMAGE)
    packed = [name for name in of_kind(_PACKED_IMAGE) if name.endswith('compressedDepth')]
    for name in (*clouds, *images, *packed):
        if wanted is not None and name.lstrip('/') == wanted.lstrip('/'):
            return name
    if not clouds or wanted is not None:
        images = [x for x in images if next(bag.messages(x))[1].encoding in _DEPTH_TYPES] or packed
        # Infrared images also have 16 bits, so go by the names of the topics.
        depths = [name for name in images if 'depth' in name.lower()]
        clouds += depths or [x for x in images if not re.search(r'(?i)\bir\b|infra', x)]
    if not clouds:
        raise ValueError('it holds neither PointCloud2 messages nor depth images')
    if wanted is not None or len(clouds) > 1:
        raise ValueError(f'its topics with points are {", ".join(clouds)}. Choose one with --topic')
    return clouds[0]


def _depth_image(message: Any) -> np.ndarray:
    """Decode an ``Image`` or a ``CompressedImage`` message to ``[H, W]`` depths."""
    data = bytes(message.data)
    if not hasattr(message, 'encoding'):
        if 'rvl' in message.format:
            raise ValueError('its depth images are compressed with RVL, but only PNG is supported')
        depth = decode_png(data[_PACKED_HEADER.size :])
        if not message.format.startswith('32FC1'):
            return depth
        _, factor, offset = _PACKED_HEADER.unpack_from(data)  # The image holds inverse depths.
        with np.errstate(all='ignore'):
            return np.where(depth > 0, factor / (depth.astype(np.float32) - offset), 0)
    if message.encoding not in _DEPTH_TYPES:
        raise ValueError(
            f'its images have the encoding {message.encoding}, but depth images must have one of '
            f'{list(_DEPTH_TYPES)}'
        )
    dtype = np.dtype(('>' if message.is_bigendian else '<') + _DEPTH_TYPES[message.encoding])
    return _grid(data, dtype, message.height, message.width, message.step)


def _camera_of(
    bag: Bag, topic: str, shape: tuple[int, ...], settings: ReaderSettings, path: Path
) -> Intrinsics:
    """Return the reader's intrinsics, or else those of the most similarly named ``CameraInfo``."""
    shared = {
        name: len(os.path.commonprefix([name.split('/'), topic.split('/')]))
        for name, x in bag.topics.items()
        if x.kind == _CAMERA and x.messages
    }
    nearest = [name for name, count in shared.items() if count == max(shared.values())]
    own = None
    # The colour camera's intrinsics only fit depth images that were aligned to it. The name of
    # their topic then says so.
    if len(nearest) == 1 and (_COLOUR.search(topic) or not _COLOUR.search(nearest[0])):
        info = next(bag.messages(nearest[0]))[1]
        matrix = info.K if hasattr(info, 'K') else info.k
        if (info.height, info.width) == shape and matrix[0] > 0 and matrix[4] > 0:
            own = Intrinsics(*(float(matrix[place]) for place in (0, 4, 2, 5)))
    if own and settings.camera and not np.allclose(own, settings.camera, rtol=0.02):
        warnings.warn(
            f'{path} is read with {flag("intrinsics", settings.camera)}, but its CameraInfo says '
            f'{flag("intrinsics", own)}.',
            stacklevel=2,
        )
    if not (camera := settings.camera or own):
        raise ValueError(
            f'no CameraInfo matches its depth images on {topic}. Pass --intrinsics FX,FY,CX,CY'
        )
    return camera


def _grid(data: bytes, dtype: np.dtype, height: int, width: int, row_step: int) -> np.ndarray:
    """View a message's bytes as a ``[height, width]`` array, whose rows may be padded.

    ``row_step`` is ignored where it cannot be right, because some drivers leave it at 0 and some
    filters do not update it.
    """
    check_limit('POINTS', width * height)
    row = width * dtype.itemsize
    row_step = row if len(data) == height * row else max(row_step, row)
    check_complete(max(height - 1, 0) * row_step + row, len(data))
    with decoding('message'):
        return np.ndarray((height, width), dtype, data, strides=(row_step, dtype.itemsize))


def cloud_columns(cloud: Any) -> Columns:
    """Decode the points of a ``PointCloud2`` message."""
    if not cloud.width * cloud.height:
        return no_points()
    fields = {f.name: f for f in cloud.fields if f.datatype in _FIELD_TYPES and f.count <= 1}
    order = '>' if cloud.is_bigendian else '<'
    with decoding('PointCloud2 message'):
        layout = {
            'names': list(fields),
            'formats': [order + _FIELD_TYPES[field.datatype] for field in fields.values()],
            'offsets': [field.offset for field in fields.values()],
            'itemsize': cloud.point_step,
        }
        dtype = np.dtype(layout)  # type: ignore[call-overload]
    return from_records(_grid(bytes(cloud.data), dtype, cloud.height, cloud.width, cloud.row_step))
