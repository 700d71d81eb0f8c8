"""Writes recordings in the formats of sensors' own tools, with those tools' libraries."""

import json
import struct
from fractions import Fraction

import av
import cv2
import laspy
import numpy as np
import pandas as pd
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fourdet.io.listing import unread_files
from fourdet.io.sources import files_of, why_left_out
from tests.recordings import CAMERA, CLOUD, FIELDS, serialize_cloud

STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_HUMBLE)}
IMAGE, INFO = 'sensor_msgs/msg/Image', 'sensor_msgs/msg/CameraInfo'
PACKED_IMAGE = 'sensor_msgs/msg/CompressedImage'


def files_left_out(root, found):
    return unread_files(root, files_of(found), lambda path: why_left_out(path, found))


def data_frame(frames, times):
    table = pd.DataFrame(np.concatenate(frames), columns=FIELDS)
    return table.assign(time=np.repeat(times, list(map(len, frames))))


def write_las(path, points):
    cloud = laspy.create(point_format=3)
    cloud.header.scales = [1 / 1024] * 3
    cloud.x, cloud.y, cloud.z = points[:, :3].T.astype('f8')
    cloud.intensity = points[:, 3].astype('u2')
    cloud.write(path)


def write_movie(path, depths, fps=8):
    options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    codec, size = cv2.VideoWriter_fourcc(*'FFV1'), depths.shape[:0:-1]
    movie = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, fps, size, options)
    for depth in depths:
        movie.write(depth)
    movie.release()


def write_matroska(path, tracks, milliseconds, calibration=None):
    """Write tracks by title. Big-endian ones are stored uncompressed, as a Kinect does."""
    with av.open(str(path), 'w', options={'allow_raw_vfw': '1', 'write_crc32': '0'}) as movie:
        streams = []
        for title, images in tracks.items():
            big = images.dtype.byteorder == '>'
            stream = movie.add_stream('rawvideo' if big else 'ffv1', 30)
            stream.height, stream.width = images.shape[1:3]
            stream.pix_fmt = 'gray16be' if big else 'gray16le' if images.itemsize == 2 else 'gray'
            stream.codec_context.time_base, stream.metadata['title'] = Fraction(1, 1000), title
            streams.append(stream)
        if calibration:
            lens = {'Intrinsics': {'ModelParameters': calibration}}
            cameras = [{'Location': 'CALIBRATION_CameraLocationPV0'}]
            cameras.append({'Location': 'CALIBRATION_CameraLocationD0', **lens})
            text = json.dumps({'CalibrationInformation': {'Cameras': cameras}})
            movie.add_attachment('calibration.json', 'application/octet-stream', text.encode())
        for place, time in enumerate(milliseconds):
            for stream, images in zip(streams, tracks.values(), strict=True):
                pixels = images[place].astype(images.dtype.newbyteorder('='))
                frame = av.VideoFrame.from_ndarray(pixels, stream.pix_fmt)
                frame.pts, frame.time_base = time, Fraction(1, 1000)
                movie.mux(stream.encode(frame))
        for stream in streams:
            movie.mux(stream.encode())
    # FFmpeg leaves the code of the format empty, after the numbers of planes and of bits.
    data, planes_and_bits = path.read_bytes(), struct.pack('<2H', 1, 16)
    head = data[:1000].replace(planes_and_bits + bytes(4), planes_and_bits + b'b16g')
    path.write_bytes(head + data[1000:])
    return path


def room(height=48, width=64, frames=3):
    """Depths in millimetres of a tilted wall with a ball passing before it, and a few holes."""
    time, row, column = np.ogrid[:frames, 0 : 1 : height * 1j, 0 : 1 : width * 1j]
    ball = np.hypot(row - 0.6, column - 0.3 - time / 20) < 0.2
    rng = np.random.default_rng(height)
    depths = 3000 - 500 * column + 250 * row - 1500 * ball + rng.normal(0, 3, ball.shape)
    return (depths * (rng.random(ball.shape) > 0.05)).astype('u2')


def ti_packet(number, items, points=0, version=0x03060000):
    """A TI radar's packet, from the bytes of each type of item."""
    body = b''.join(struct.pack('<2I', kind, len(data)) + data for kind, data in items.items())
    body += bytes(-(40 + len(body)) % 32)
    fields = version, 40 + len(body), 0xA1843, number, 0, points, len(items), 0
    return b'\2\1\4\3\6\5\x08\7' + struct.pack('<8I', *fields) + body


def is_ros1(path):
    return path.suffix == '.bag' or path.stem.endswith('ros1')


def write_messages(path, messages):
    """Write (topic, type, seconds, bytes) tuples to a .bag, an .mcap or a ROS 2 folder."""
    ros1, kinds = is_ros1(path), {topic: kind for topic, kind, _, _ in messages}
    if path.suffix == '.mcap':
        with path.open('wb') as stream:
            writer = McapWriter(stream)
            writer.start('ros1' if ros1 else '')
            channels = {}
            for topic, kind in kinds.items():
                schema = writer.register_schema(kind.replace('/msg', '') if ros1 else kind, '', b'')
                channels[topic] = writer.register_channel(topic, 'ros1' if ros1 else 'cdr', schema)
            for topic, _, time, data in messages:
                writer.add_message(channels[topic], int(time * 1e9), bytes(data), 0)
            writer.finish()
        return path
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        links = {x: writer.add_connection(x, kinds[x], typestore=STORES[ros1]) for x in kinds}
        for topic, _, time, data in messages:
            writer.write(links[topic], int(time * 1e9), data)
    return path


def write_clouds(path, frames, times):
    ros1 = is_ros1(path)
    clouds = [serialize_cloud(STORES[ros1], *x, ros1) for x in zip(frames, times, strict=True)]
    write_messages(path, [('/points', CLOUD, *x) for x in zip(times, clouds, strict=True)])


def message(path, topic, kind, time, *fields, frame_id='camera'):
    ros1 = is_ros1(path)
    store = STORES[ros1]
    stamp = store.types['builtin_interfaces/msg/Time'](int(time), round(time % 1 * 1e9))
    header = store.types['std_msgs/msg/Header'](*[0] * ros1, stamp, frame_id)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    return topic, kind, time, bytes(serialize(store.types[kind](header, *fields), kind))


def image(path, topic, time, pixels, encoding='16UC1'):
    """An Image message with padded rows."""
    rows = np.pad(pixels, [(0, 0), (0, 2)], constant_values=7).view('u1')
    big = pixels.dtype.byteorder == '>'
    return message(
        path, topic, IMAGE, time, *pixels.shape, encoding, big, rows.shape[1], rows.ravel()
    )


def camera_info(
    path, topic, shape, camera=CAMERA, model='', distortion=(), rectified=(0,) * 4, binning=0
):
    matrix = np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1.0])
    region = STORES[is_ros1(path)].types['sensor_msgs/msg/RegionOfInterest'](0, 0, 0, 0, False)
    projection = np.zeros(12)
    projection[[0, 5, 2, 6]] = rectified
    lens = model, np.array(distortion, float), matrix, np.zeros(9), projection
    fields = *shape, *lens, binning, binning, region
    return message(path, topic, INFO, 1, *fields)


def livox_scan(path, package, time, points, frame_id='livox_frame'):
    """A CustomMsg of Livox's drivers, serialized by rosbags from its definition."""
    ros1, kind = is_ros1(path), f'{package}/msg/CustomMsg'
    store = STORES[ros1]
    if kind not in store.types:
        point = ['uint32 offset_time', *(f'float32 {axis}' for axis in 'xyz')]
        point += [f'uint8 {name}' for name in ('reflectivity', 'tag', 'line')]
        scan = ['std_msgs/Header header', 'uint64 timebase', 'uint32 point_num', 'uint8 lidar_id']
        scan += ['uint8[3] rsvd', 'CustomPoint[] points']
        store.register(get_types_from_msg('\n'.join(point), f'{package}/msg/CustomPoint'))
        store.register(get_types_from_msg('\n'.join(scan), kind))
    make = store.types[f'{package}/msg/CustomPoint']
    listed = [make(7 * n, x, y, z, int(i), 0, 1) for n, (x, y, z, i) in enumerate(points.tolist())]
    fields = 0, len(points), 0, np.zeros(3, 'u1'), listed
    return message(path, '/livox/lidar', kind, time, *fields, frame_id=frame_id)


def old_cloud(path, time, points):
    """A sensor_msgs/PointCloud, with one channel that its driver leaves empty."""
    types = STORES[is_ros1(path)].types
    channel = types['sensor_msgs/msg/ChannelFloat32']
    listed = [types['geometry_msgs/msg/Point32'](*point[:3]) for point in points.tolist()]
    channels = [channel('unused', np.zeros(0, 'f4')), channel('Intensity', points[:, 3].copy())]
    return message(path, '/cloud', 'sensor_msgs/msg/PointCloud', time, listed, channels)


def write_depth_bag(path, depths, times):
    """Like a RealSense bag, it also has infrared and colour images and a second camera."""
    shape = depths.shape[1:]
    messages = [
        camera_info(path, '/camera/color/camera_info', shape, CAMERA._replace(fx=99)),
        camera_info(path, '/camera/depth/camera_info', shape),
        image(path, '/camera/infra1/image_raw', 1, depths[0] // 2, 'mono16'),
        image(path, '/camera/color/image_raw', 1, depths[0].astype('u1'), 'mono8'),
    ]
    for depth, time in zip(depths, times, strict=True):
        messages.append(image(path, '/camera/depth/image_rect_raw', time, depth))
    return write_messages(path, messages)


def write_compressed_depth_bag(path, depths, times):
    messages = [camera_info(path, '/depth/camera_info', depths.shape[1:])]
    for depth, time in zip(depths, times, strict=True):
        data = np.r_[np.zeros(12, 'u1'), cv2.imencode('.png', depth)[1].ravel()]
        topic = '/depth/image_raw/compressedDepth'
        messages.append(message(path, topic, PACKED_IMAGE, time, '16UC1; compressedDepth', data))
    write_messages(path, messages)


def _write_echo(path, messages):
    """Write (seconds, fields) messages like `rostopic echo -p`, with the header of the first."""
    lines = []
    for number, (time, fields) in enumerate(messages):
        stamp = round(time * 1e9)
        fields = {'header.seq': number, 'header.stamp': stamp, 'header.frame_id': 'radar', **fields}
        lines = lines or [','.join(['%time', *(f'field.{name}' for name in fields)])]
        lines.append(','.join(map(str, [stamp + 12345, *fields.values()])))
    path.write_text('\n'.join(lines) + '\n')


def _point_messages(frames, times):
    """TI's radar driver sends a message for each point, some microseconds apart."""
    for frame, time in zip(frames, times, strict=True):
        for row, point in enumerate(frame.tolist()):
            yield time + row / 2**17, {'point_id': row, **dict(zip(FIELDS, point, strict=True))}


def write_echo_of_points(path, frames, times):
    _write_echo(path, _point_messages(frames, times))


def write_echo_of_lists(path, frames, times):
    def fields(frame):
        points = {f'points{n}.{a}': p[i] for n, p in enumerate(frame) for i, a in enumerate('xyz')}
        values = {f'channels0.values{n}': point[3] for n, point in enumerate(frame)}
        return {**points, 'channels0.name': 'intensity', **values}

    _write_echo(path, [(t, fields(f.tolist())) for f, t in zip(frames, times, strict=True)])


def write_echo_of_clouds(path, frames, times):
    def fields(frame):
        cloud = {'height': 1, 'width': len(frame)}
        for n, name in enumerate(FIELDS):
            field = {'name': name, 'offset': 4 * n, 'datatype': 7, 'count': 1}
            cloud |= {f'fields{n}.{key}': value for key, value in field.items()}
        cloud |= {'is_bigendian': 0, 'point_step': 16, 'row_step': frame.nbytes}
        return cloud | {f'data{n}': x for n, x in enumerate(frame.tobytes())} | {'is_dense': 1}

    _write_echo(path, [(t, fields(f)) for f, t in zip(frames, times, strict=True)])


def write_dump(path, frames, times):
    """`rostopic echo` without -p, stopped in the middle of a message."""
    text = ''
    for number, (time, fields) in enumerate(_point_messages(frames, times)):
        text += f'header: \n  seq: {number}\n  stamp: \n    secs: {int(time)}\n'
        text += f'    nsecs: {round(time % 1 * 1e9):9}\n  frame_id: "radar"\n'
        text += ''.join(f'{name}: {value}\n' for name, value in fields.items()) + '---\n'
    path.write_text(text + 'header: \n  seq: 9')


TIMED_WRITERS = {
    'a.parquet': lambda path, *video: data_frame(*video).to_parquet(path),
    'dated.parquet': lambda path, frames, times: (
        data_frame(frames, pd.to_datetime(times, unit='s', utc=True))
        .set_index('time')
        .to_parquet(path)
    ),
    'a.feather': lambda path, *video: data_frame(*video).to_feather(path),
    'a.csv': lambda path, *video: data_frame(*video).to_csv(path),
    'german.csv': lambda path, *video: data_frame(*video).to_csv(path, sep=';', decimal=','),
    'a.txt': lambda path, *video: data_frame(*video).to_csv(path, sep=' ', index=False),
    'points.csv': write_echo_of_points,
    'lists.csv': write_echo_of_lists,
    'clouds.txt': write_echo_of_clouds,
    'dump.txt': write_dump,
    **dict.fromkeys(('a.bag', 'ros2', 'ros1.mcap', 'cdr.mcap'), write_clouds),
}
TIMED_DEPTH_WRITERS = {
    **dict.fromkeys(('a.bag', 'ros2', 'ros1.mcap'), write_depth_bag),
    'packed.bag': write_compressed_depth_bag,
}
