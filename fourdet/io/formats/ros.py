"""Decodes the point clouds and depth images in a ROS bag."""

import os
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import (
    XYZ,
    Columns,
    Frame,
    choose_lens,
    from_depth,
    from_records,
    in_one_unit,
    no_points,
)
from ..decoding import check_complete, check_limit, decoding
from ..depth import Intrinsics, Lens
from ..settings import ReaderSettings
from .bags import Bag, open_bag
from .png import decode_png

_CLOUD, _OLD_CLOUD, _IMAGE, _PACKED_IMAGE, _CAMERA = (
    f'sensor_msgs/{kind}'
    for kind in ('PointCloud2', 'PointCloud', 'Image', 'CompressedImage', 'CameraInfo')
)
# Each of Livox's drivers defines the same message in its own package.
_LIVOX = r'\w*livox\w*/CustomMsg'
_LIVOX_POINT = [('offset_time', 'u4'), *((axis, 'f4') for axis in XYZ)]
_LIVOX_POINT += [('reflectivity', 'u1'), ('tag', 'u1'), ('line', 'u1')]
_FIELD_TYPES = dict(enumerate(('i1', 'u1', 'i2', 'u2', 'i4', 'u4', 'f4', 'f8'), 1))
_DEPTH_TYPES = {'16UC1': 'u2', 'mono16': 'u2', 'z16': 'u2', '32FC1': 'f4'}
_COLOUR = re.compile('(?i)colou?r|rgb|registered')
_RECTIFIED = re.compile('(?i)(?<![a-z])(rect|rectified|undistorted)(?![a-z])')
# A compressedDepth message starts with a format code and two floats.
_PACKED_HEADER = struct.Struct('<iff')
# The range of metres that one step of an integer depth may stand for.
_SMALLEST_DEPTH_UNIT, _LARGEST_DEPTH_UNIT = 9e-7, 0.05


def bag_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of one topic, timed by their stamps, or by arrival if the stamps are 0."""
    with open_bag(path) as bag:
        name, lens = _choose_topic(bag, settings.topic), None
        topic, recorded_unit = bag.topics[name], _recorded_depth_unit(bag, name)
        for place, (arrival, data) in enumerate(bag.serialized(name)):
            if re.fullmatch(_LIVOX, topic.kind):
                (columns, stamp), unit = _livox_scan(data, topic.ros1), 'm'
            else:
                message, appended = bag.decode(name, data)
                stamp, unit = message.header.stamp.sec + message.header.stamp.nanosec / 1e9, 'm'
                if topic.kind == _CLOUD:
                    columns = cloud_columns(message)
                elif topic.kind == _OLD_CLOUD:
                    columns = _old_cloud_columns(message)
                else:
                    depth = _depth_image(message)
                    lens = lens or _lens_of(bag, name, depth.shape, settings, path)
                    columns = from_depth(depth, settings, lens)
                    if depth.dtype.kind != 'f':  # REP 118 has floats in m, and integers in mm.
                        step, unit = _millimetres_per_step(appended, recorded_unit), 'mm'
                        columns = {axis: values * step for axis, values in columns.items()}
            yield Frame(in_one_unit(columns, {'x': unit}, settings), place, stamp or arrival)


def _choose_topic(bag: Bag, wanted: str | None) -> str:
    """Return the ``wanted`` topic. By default, take the only topic of clouds or of depth images."""

    def of_kind(kind: str) -> list[str]:
        return sorted(n for n, x in bag.topics.items() if re.fullmatch(kind, x.kind) and x.messages)

    clouds, images = of_kind(f'{_CLOUD}|{_OLD_CLOUD}|{_LIVOX}'), of_kind(_IMAGE)
    packed = [name for name in of_kind(_PACKED_IMAGE) if name.endswith('compressedDepth')]
    for name in (*clouds, *images, *packed):
        if wanted is not None and name.lstrip('/') == wanted.lstrip('/'):
            return name
    if not of_kind(_CLOUD) or wanted is not None:
        images = [x for x in images if bag.first(x).encoding in _DEPTH_TYPES] or packed
        # Infrared images also have 16 bits, so go by the names of the topics.
        depths = [name for name in images if 'depth' in name.lower()]
        clouds += depths or [x for x in images if not re.search(r'(?i)\bir\b|infra', x)]
    if not clouds:
        kinds = sorted({topic.kind for topic in bag.topics.values() if topic.messages})
        raise ValueError(
            "it holds no PointCloud2, PointCloud or Livox's CustomMsg, and no depth images. Its "
            f'message types are: {", ".join(kinds) or "none"}'
        )
    if wanted is not None or len(clouds) > 1:
        raise ValueError(f'its topics with points are {", ".join(clouds)}. Choose one with --topic')
    return clouds[0]


def _recorded_depth_unit(bag: Bag, topic: str) -> float:
    """Return the option ``Depth Units`` that RealSense's recorder saves for a sensor, or 0."""
    for name, option in bag.topics.items():
        found = re.fullmatch(r'(.*/)option/Depth[ _]Units/value', name)
        if found and topic.startswith(found[1]) and option.kind == 'std_msgs/Float32':
            return float(bag.first(name).data)
    return 0


def _millimetres_per_step(appended: bytes, recorded_unit: float) -> float:
    """Return the unit of an integer depth image. RealSense appends it to the image, in metres."""
    for metres in (*struct.unpack_from('<f', appended.ljust(4, b'\0')), recorded_unit):
        if _SMALLEST_DEPTH_UNIT < metres < _LARGEST_DEPTH_UNIT:
            return float(f'{1000 * metres:.6g}')  # Without float32's rounding error.
    return 1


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


def _lens_of(
    bag: Bag, topic: str, shape: tuple[int, ...], settings: ReaderSettings, path: Path
) -> Lens | None:
    """Return the lens of the most similarly named ``CameraInfo``, with the reader's intrinsics."""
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
        own = _stated_lens(bag.first(nearest[0]), shape, bool(_RECTIFIED.search(topic)), path)
    if not (own or settings.camera):
        raise ValueError(
            f'no CameraInfo matches its depth images on {topic}. Pass --intrinsics FX,FY,CX,CY'
        )
    return choose_lens(own, settings, f'The CameraInfo in {path}')


def _stated_lens(info: Any, shape: tuple[int, ...], rectified: bool, path: Path) -> Lens | None:
    """Read a ``CameraInfo`` message, unless it is empty or describes images of another size.

    K and D describe the raw images, and P the rectified ones. RealSense's recorder leaves P at 0.
    """
    distortion, raw, projection = (
        getattr(info, x) for x in ('DKP' if hasattr(info, 'K') else 'dkp')
    )
    fx, fy, cx, cy = projection[[0, 5, 2, 6]] if rectified and projection[0] else raw[[0, 4, 2, 5]]
    if (info.height, info.width) != shape:  # The images may be binned, or be a part of the sensor.
        across, down, part = info.binning_x or 1, info.binning_y or 1, info.roi
        if ((part.height or info.height) // down, (part.width or info.width) // across) != shape:
            return None
        fx, fy = fx / across, fy / down
        cx, cy = (cx - part.x_offset) / across, (cy - part.y_offset) / down
    if not (fx > 0 and fy > 0):
        return None
    camera, model = Intrinsics(*map(float, (fx, fy, cx, cy))), info.distortion_model.lower()
    if rectified or model == 'none':
        return Lens(camera)
    if re.search('equidistant|fisheye|kannala', model):
        return Lens(camera, tuple(distortion[:4].tolist()), fisheye=True)
    if re.search('^$|plumb|rational|brown|radtan', model) and not distortion[8:].any():
        return Lens(camera, tuple(distortion[:8].tolist()))
    if distortion.any():
        warnings.warn(
            f'The lens distortion in {path} is ignored, because its model {model!r} with '
            f'{len(distortion)} coefficients is not supported.',
            stacklevel=1,
        )
    return Lens(camera)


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


def _old_cloud_columns(cloud: Any) -> Columns:
    """Decode a ``PointCloud`` message. A channel without a value for each point is left out."""
    check_limit('POINTS', len(cloud.points))
    xyz = np.array([(point.x, point.y, point.z) for point in cloud.points]).reshape(-1, 3)
    fields = {x.name: x.values for x in cloud.channels if x.name and len(x.values) == len(xyz)}
    fields |= dict(zip(XYZ, xyz.T, strict=True))
    layout = [(name, values.dtype) for name, values in fields.items()]
    return from_records(np.rec.fromarrays(list(fields.values()), np.dtype(layout)))


def _livox_scan(data: bytes, ros1: bool) -> tuple[Columns, float]:
    """Decode Livox's ``CustomMsg`` to its points and its stamp.

    After the header come timebase, point_num, lidar_id and three reserved bytes, and then the list
    of points. In ROS 1 the header starts with seq. In ROS 2, four bytes that give the byte order
    come first, and each field is aligned to its size.
    """
    order = '<' if ros1 or data[1:2] == b'\1' else '>'
    point = np.dtype([(name, order + dtype) for name, dtype in _LIVOX_POINT])
    with decoding('Livox message'):
        seconds, nanoseconds, name_length = struct.unpack_from(f'{order}3I', data, 4)
        offset = 16 + name_length
        offset += 0 if ros1 else (4 - offset) % 8
        (count,) = struct.unpack_from(f'{order}I', data, offset + 16)
        stride = point.itemsize if ros1 else point.itemsize + 1
        if not -1 <= len(data) - (offset + 20 + count * stride) < 4:
            raise ValueError(f'its {len(data):,} bytes do not fit its {count:,} points')
        points = np.ndarray(count, point, data, offset + 20, (stride,))
    return from_records(points), seconds + nanoseconds / 1e9
