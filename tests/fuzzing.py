"""Feeds damaged files to a reader, within 4 GB of memory: python -m tests.fuzzing TARGET SECONDS

An input counts as a failure if it causes a numerical warning, gives points that are not finite, or
ends in any error other than one that fourdet raised on purpose.
"""

import dis
import io
import random
import re
import resource
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import cv2
import numpy as np
import scipy.io

import fourdet
from fourdet.datasets.catalog import list_recordings
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.decoding import reading
from fourdet.io.formats.ros import cloud_columns
from fourdet.io.listing import read_list
from tests import recordings as write
from tests.io import writers

WORDS = [
    *b'0 1 -1 3 255 65536 4294967295 4294967296 99999999999999999999 1e308 -1e400 nan inf'.split(),
    *b', ; . " # x frame time label rgb list uchar double vertex O V0 S9 ascii binary'.split(),
    b' ', b'\t', b'\n', b'\r', b'\0', b'\xff', b'\xef\xbb\xbf', b'2024-13-01', b'\xff\xff\xff\x7f',
]  # fmt: skip
READER = RecordingReader(intrinsics=write.CAMERA, split_gap=2)


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        # Headers matter most, so half of the changes go there.
        at = rng.randrange(min(len(data), rng.choice([256, 10**6])) + 1)
        span, kind = slice(at, at + rng.choice([1, 1, 2, 4, 16])), rng.randrange(7)
        if kind == 0:
            data[span] = rng.randbytes(len(data[span]))
        elif kind == 1:
            data[at:at] = rng.choice(WORDS)
        elif kind == 2:
            del data[span if rng.random() < 0.8 else slice(at, None)]
        elif kind == 3:
            data[at:at] = data[span] * rng.choice([1, 2, 300])
        elif word := re.compile(rb'[\w.+-]+').search(bytes(data), at):
            # Sometimes keep the old length, so that binary offsets stay valid.
            new = rng.choice(WORDS)
            data[slice(*word.span())] = new if kind > 4 else new.ljust(len(word[0]))[: len(word[0])]
    return bytes(data)


def _samples(folder, writers, *suffixes, content=None):
    for name, writer in writers.items():
        if name.endswith(suffixes):
            writer(folder / name, write.sample_frames() if content is None else content)
            yield name, (folder / name).read_bytes()


def _frames(folder, *suffixes):
    return list(_samples(folder, write.FRAME_WRITERS, *suffixes, content=write.sample_frames()[0]))


def _videos(folder, *suffixes):
    depths = write.sample_depths()[:2]
    found = [*_samples(folder, write.VIDEO_WRITERS, *suffixes)]
    return found + [*_samples(folder, write.DEPTH_WRITERS, *suffixes, content=depths)]


def _read(path, reader=READER):
    video = reader.read(path).video
    assert np.isfinite(video.points).all() and (np.diff(video.timestamps) > -1e-3).all()
    assert all(start < stop for start, stop in reader.pieces(video))


def table(folder):
    text = write.table_text(write.sample_frames()[:2])
    dated = write.table_text(write.sample_frames()[:2], ['2024-03-01T10:00:01'] * 2, 't,x,y,z,i')
    forms = [text, text.replace(',', ';').replace('.', ','), f'Title\n{dated}']
    return [('a.csv', form.encode()) for form in forms] + _frames(folder, 'xyz', 'txt'), _read


def echo(folder):
    """ROS messages as text."""
    frames, files = [frame[:2] for frame in write.sample_frames()[:2]], []
    for name in ('points.csv', 'lists.csv', 'clouds.txt', 'dump.txt'):
        writers.TIMED_WRITERS[name](folder / name, frames, [1.7e9, 1.7e9 + 0.125])
        files.append((name, (folder / name).read_bytes()))
    return files, _read


def manifest(folder):
    (folder / 'data').mkdir()
    for name in ('a', 'b'):
        (folder / f'data/{name}.csv').write_text(write.table_text(write.sample_frames()[:2]))
    forms = [
        b'path,label,group,split\na.csv,wave,1,train\nb,push,2,test\n',
        b'File;Class;Start (s);End\na.csv;x;0,5;1\n"b.csv";y;1;2\n',
        b'path\tlabel\tstart_frame\tend_frame\na.csv\tx\t0\t1\n',
    ]

    def read(path):
        assert list_recordings(folder / 'data', READER.source, manifest=path).entries

    return [('manifest.csv', form) for form in forms], read


def sidecar(folder):
    """Poses, KITTI's calibration, times, and the benchmarks' lists."""
    scans = write.write_folder(folder / 'velodyne', write.sample_frames()[:2], 'kitti.bin')
    pose = b'1 0 0 5 0 1 0 6 0 0 1 7\n'
    clean = {'poses.txt': pose * 2, 'calib.txt': b'Tr: ' + pose, 'times.txt': b'0.1\n0.2\n'}
    for name, data in clean.items():
        (folder / name).write_bytes(data)

    def read(path):
        try:
            if path.suffix == '.lst':
                read_list(path, r'(\d+) (\d+)', '1 2')
            else:
                _read(scans, RecordingReader(poses=True))
        finally:
            path.write_bytes(clean.get(path.name, b''))

    more = [('poses.txt', b'# t\n' + b'0 1 2 3 0 0 0 1\n' * 2), ('a.lst', b'1 2\n3 4\n')]
    return [*clean.items(), *more], read


def ply(folder):
    header = 'ply\nformat {} 1.0\nelement face 1\nproperty list int int i\nelement vertex 1\n'
    header += ''.join(f'property float {name}\n' for name in 'xyz') + 'end_header\n'
    binary = header.format('binary_little_endian').encode() + struct.pack('<2i3f', 1, 0, 1, 2, 3)
    meshes = [('a.ply', binary), ('a.ply', header.format('ascii').encode() + b'1 0\n1 2 3\n')]
    return _frames(folder, 'ply') + meshes, _read


def pcd(folder):
    files = _frames(folder, 'pcd')
    return files + [(name, data.replace(b'intensity', b'rgb')) for name, data in files], _read


def numpy(folder):
    """Arrays are also damaged before they are zipped, so that the zip's checksum cannot tell."""
    files = _frames(folder, 'npy', 'npz') + _videos(folder, 'npy', 'npz')
    records = io.BytesIO()
    np.save(records, np.zeros((2, 3), [(name, 'f4') for name in ('x', 'y', 'z', 'rgb')]))
    files += [('a.npy', records.getvalue()), ('a.member', dict(files)['ragged.npy'])]
    files.append(('times.member', _saved(np.arange(5.0))))

    def read(path):
        if path.suffix == '.member':
            with zipfile.ZipFile(folder / 'b.npz', 'w', zipfile.ZIP_DEFLATED) as archive:
                archive.writestr('points.npy', dict(files)['padded.npy'])
                archive.write(path, f'{path.stem}.npy')
            path = folder / 'b.npz'
        _read(path)

    return files, read


def _saved(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def binary(folder):
    """MSR's depth files, KITTI's scans, PNG headers and PointCloud2 messages."""
    from rosbags.typesys import Stores, get_typestore

    store, depths = get_typestore(Stores.ROS1_NOETIC), write.sample_depths()[:2, :3, :4]
    message = write.serialize_cloud(store, write.sample_frames()[0], 1.5, ros1=True)
    files = [
        ('a_sdepth.bin', np.array([2, 4, 3, *depths.ravel()], '<u4').tobytes()),
        ('a.png', cv2.imencode('.png', depths[0])[1].tobytes()),
        *[('a.message', bytes(message))] * 2,
    ]

    def read(path):
        if path.suffix != '.message':
            return _read(path)
        try:
            cloud = store.deserialize_ros1(path.read_bytes(), write.CLOUD)
        except Exception:
            return  # The bag reader reports what the library cannot decode.
        with reading(path):
            READER.points_of(cloud_columns(cloud))

    return files + _frames(folder, 'bin'), read


def sensors(folder):
    """Depth images as text, bare pixels and PGM, a radar's packets, skeletons and listed times."""
    depth, points = writers.room(20, 32)[0], write.sample_frames()[0]
    packets = [writers.ti_packet(n, {1: points.tobytes(), 7: bytes(20)}, 5) for n in range(3)]
    packets.append(writers.ti_packet(3, {1020: np.full(9, 0.001, 'f4').tobytes()}, 2))
    scans = write.write_folder(folder / 'scans', write.sample_frames()[:2], 'plain.npy')
    files = [
        ('a.csv', '\n'.join(','.join(map(str, row)) for row in depth).encode()),
        ('a.raw', depth.tobytes()),
        ('a.bin', (depth / np.float32(1000)).tobytes()),
        ('a.pgm', b'P5 32 20 65535\n' + depth.astype('>u2').tobytes()),
        ('a.dat', b''.join(packets)),
        ('a.csv', b'time,head_x,head_y,head_z,hip_x,hip_y,hip_z\n0,1,2,3,4,5,6\n1,1,2,3,4,5,6\n'),
        ('times.txt', b'frame secs nsecs\n0 7 500000000\n1 7 750000000\n'),
        ('times.txt', b'0,7.5,scan_0.npy\n1,7.75,scan_1.npy\n'),
    ]
    return files, lambda path: _read(scans if path.stem == 'times' else path)


def matlab(folder):
    """Only compressed files, as MATLAB writes them. Damage in others can crash SciPy."""
    files = []
    for array in (write.sample_depths()[:2], write.ragged(write.sample_frames())):
        scipy.io.savemat(folder / 'a.mat', {'d': array, 's': 'text'}, do_compression=True)
        files.append(('a.mat', (folder / 'a.mat').read_bytes()))
    return files, _read


def hdf5(folder):
    """The HDF5 library does the parsing, so this tests the checks around it."""
    return _videos(folder, 'h5'), _read


TARGETS = {
    f.__name__: f
    for f in (table, echo, manifest, sidecar, ply, pcd, numpy, binary, sensors, matlab, hdf5)
}


def _is_ours(error):
    """Whether the error that was reported to the user came from a `raise` of ours."""
    cause = error.__cause__ if isinstance(error.__cause__, ValueError | MemoryError) else error
    last = cause.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    raised = dis.opname[code.co_code[last.tb_lasti]] == 'RAISE_VARARGS'
    ours = raised and code.co_filename.startswith(fourdet.__path__[0])
    return (ours or 'not UTF-8' in str(error)) and 'MemoryError' not in str(error)


def fuzz(target, folder, seed=0, runs=None, seconds=None):
    """Return how many inputs were tried, how many were read, and each distinct failure."""
    (samples, read), rng = TARGETS[target](folder), random.Random(seed)
    count, accepted, failures, end = 0, 0, {}, time.process_time() + (seconds or 0)
    while count < runs if runs else time.process_time() < end:
        name, data = rng.choice(samples)
        (folder / name).write_bytes(data := mutate(data, rng))
        count += 1
        try:
            with warnings.catch_warnings():
                warnings.simplefilter('error', RuntimeWarning)
                warnings.simplefilter('ignore', UserWarning)  # These are meant for the user.
                try:
                    read(folder / name)
                    accepted += 1
                except FourdetError as error:
                    if not _is_ours(error):
                        raise (error.__cause__ or error) from None
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            key = f'{type(error).__name__} at {place.filename}:{place.lineno}'
            failures.setdefault(key, f'{key}: {str(error)[:200]}\n  {name}: {data[:300]}')
    return count, accepted, list(failures.values())


if __name__ == '__main__':
    resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
    with tempfile.TemporaryDirectory() as scratch:
        count, accepted, failures = fuzz(sys.argv[1], Path(scratch), 1, seconds=float(sys.argv[2]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    print(
        f'{sys.argv[1]}: {count:,} inputs, {accepted:,} read, {peak} MB at most',
        *failures,
        sep='\n',
    )
    sys.exit(bool(failures))
