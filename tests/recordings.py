"""Writes one small recording in every format that users bring."""

import cv2
import h5py
import numpy as np
import scipy.io
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from fourdet.io import Intrinsics
from fourdet.io.arrays import memory_frames
from fourdet.io.reader import FramePreparer

FIELDS = ('x', 'y', 'z', 'intensity')
CAMERA = Intrinsics(40, 40, 16, 10)
CLOUD = 'sensor_msgs/msg/PointCloud2'
NUMBERS = [1, 2, 3, 10, 11]


def sample_frames():
    """Five frames of different sizes, whose values can be written exactly as text."""
    rng = np.random.default_rng(0)
    return [(rng.integers(-80, 80, (size, 4)) / 8).astype('f4') for size in (5, 3, 7, 4, 6)]


def sample_depths():
    return np.random.default_rng(0).integers(0, 3, (5, 20, 32)).astype('u2') * 700


def assert_frames(video, frames):
    assert [frame.tolist() for frame in video] == [frame.tolist() for frame in frames]


def streamed(reader, frames):
    """Prepare frames one at a time, as a stream does."""
    preparer = FramePreparer(reader)
    return [preparer.prepare(next(memory_frames([x], reader)).columns)[0] for x in frames]


def write_ply(path, points, names=FIELDS, **options):
    vertices = PlyElement.describe(np.rec.fromarrays(points.T, names=list(names)), 'vertex')
    PlyData([vertices], **options).write(path)


def write_pcd(path, points, encoding='binary'):
    PointCloud.from_points(points, FIELDS, [np.float32] * 4).save(path, Encoding(encoding))


FRAME_WRITERS = {
    'binary.ply': write_ply,
    'text.ply': lambda path, points: write_ply(path, points, text=True),
    'big.ply': lambda path, points: write_ply(path, points, byte_order='>'),
    'binary.pcd': write_pcd,
    'text.pcd': lambda path, points: write_pcd(path, points, 'ascii'),
    'packed.pcd': lambda path, points: write_pcd(path, points, 'binary_compressed'),
    'kitti.bin': lambda path, points: points.tofile(path),
    'plain.npy': np.save,
    'named.npz': lambda path, points: np.savez(path, xyz=points[:, :3], intensity=points[:, 3]),
    'plain.xyz': np.savetxt,
    'commas.txt': lambda path, points: np.savetxt(path, points, delimiter=', '),
    'header.txt': lambda path, points: np.savetxt(path, points, header='X Y Z Intensity'),
    'header.csv': lambda path, points: np.savetxt(
        path, points, delimiter=',', header=','.join(FIELDS), comments=''
    ),
}


def write_folder(folder, frames, kind='binary.ply', numbers=None):
    folder.mkdir(parents=True)
    for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
        FRAME_WRITERS[kind](folder / f'scan_{number}.{kind.split(".")[1]}', frame)
    return folder


def table_text(frames, numbers=None, header='frame,x,y,z,intensity'):
    rows = [
        ','.join(map(str, [number, *point.tolist()]))
        for number, frame in zip(numbers or range(len(frames)), frames, strict=True)
        for point in frame
    ]
    return '\n'.join([header, *rows]) + '\n'


def ragged(frames):
    cells = np.empty(len(frames), object)
    cells[:] = frames
    return cells


def write_h5(path, **arrays):
    with h5py.File(path, 'w') as file:
        for name, array in arrays.items():
            file[name] = array


def _flat(frames):
    places = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    return {'points': np.concatenate(frames), 'frame': places}


def _padded(frames):
    return np.stack([np.pad(f, [(0, 20 - len(f)), (0, 0)], constant_values=np.nan) for f in frames])


VIDEO_WRITERS = {
    'padded.npy': lambda path, frames: np.save(path, _padded(frames)),
    'columns_first.npy': lambda path, frames: np.save(path, _padded(frames).transpose(0, 2, 1)),
    'ragged.npy': lambda path, frames: np.save(path, ragged(frames)),
    'ragged.npz': lambda path, frames: np.savez_compressed(path, anything=ragged(frames)),
    'numbered.npz': lambda path, frames: np.savez(path, *frames),
    'flat.npz': lambda path, frames: np.savez(path, **_flat(frames)),
    'cells.mat': lambda path, frames: scipy.io.savemat(path, {'pc': ragged(frames)}),
    'time_last.mat': lambda path, frames: scipy.io.savemat(
        path, {'pc': _padded(frames).transpose(1, 2, 0)}
    ),
    'padded.h5': lambda path, frames: write_h5(path, points=_padded(frames)),
    'numbered.h5': lambda path, frames: write_h5(
        path, **{f'scans/{n}': frame for n, frame in enumerate(frames)}
    ),
    'table.csv': lambda path, frames: path.write_text(table_text(frames)),
}


def write_depth_folder(folder, depths):
    folder.mkdir(parents=True)
    for number, depth in enumerate(depths):
        cv2.imwrite(str(folder / f'{number}.png'), depth)


DEPTH_WRITERS = {
    'folder': write_depth_folder,
    'a.npy': np.save,
    'a.npz': lambda path, depths: np.savez(path, depth=depths),
    'time_last.mat': lambda path, depths: scipy.io.savemat(path, {'d': depths.transpose(1, 2, 0)}),
    'time_first.mat': lambda path, depths: scipy.io.savemat(path, {'d': depths}),
    'a.h5': lambda path, depths: write_h5(path, depth=depths[..., None]),
}


def serialize_cloud(store, frame, time, ros1):
    """A PointCloud2 message whose points have padding, as a lidar's do."""
    make = store.types
    fields = [
        make['sensor_msgs/msg/PointField'](field, offset, 7, 1)
        for field, offset in zip(FIELDS, (0, 4, 8, 16), strict=True)
    ]
    stamp = make['builtin_interfaces/msg/Time'](int(time), round(time % 1 * 1e9))
    header = make['std_msgs/msg/Header'](*[0] * ros1, stamp, 'sensor')
    data = np.insert(frame, 3, 0, axis=1).astype('<f4').view('u1').ravel()
    cloud = make[CLOUD](header, 1, len(frame), fields, False, 20, len(data), data, True)
    return (store.serialize_ros1 if ros1 else store.serialize_cdr)(cloud, CLOUD)


def write_bag(path, frames, times, topics=('/points',)):
    """Write a ROS 1 bag if the path ends in .bag, and otherwise a ROS 2 bag."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    ros1 = path.suffix == '.bag'
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        connections = [writer.add_connection(topic, CLOUD, typestore=store) for topic in topics]
        for frame, time in zip(frames, times, strict=True):
            for connection in connections:
                message = serialize_cloud(store, frame, time, ros1)
                writer.write(connection, int(time * 1e9) + 10**6, message)
    return path
