"""The quirks of single formats, as their writers have them."""

import tracemalloc
from types import SimpleNamespace

import cv2
import h5py
import laspy
import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, depth_to_points, paging
from fourdet.io.formats.ros import cloud_columns
from fourdet.io.sources import find_recordings
from tests import recordings as write
from tests.io import writers
from tests.recordings import CAMERA, assert_frames, sample_depths, sample_frames

READER = RecordingReader()
PLY = 'ply\nformat {} 1.0\nelement vertex 2\n' + ''.join(f'property float {a}\n' for a in 'xyz')


@pytest.mark.parametrize('line_end', ['\n', '\r', '\r\n'])
@pytest.mark.parametrize('first_byte', b'\n\r ')
def test_line_ends_of_a_binary_ply(tmp_path, line_end, first_byte):
    points = np.float32([[1, 2, 3], [4, 5, 6]])
    points.view('u1')[0, 0] = first_byte
    header = (PLY.format('binary_little_endian') + 'end_header\n').replace('\n', line_end)
    (tmp_path / 'a.ply').write_bytes(header.encode() + points.tobytes())
    assert_frames(READER.read(tmp_path / 'a.ply').video, [points])


@pytest.mark.parametrize(
    ('name', 'header'),
    [
        ('a.ply', PLY.format('ascii') + 'end_header\n'),
        ('a.pcd', 'FIELDS x y z\nSIZE 4 4 4\nTYPE f f f\nWIDTH 1\nHEIGHT 2\nDATA ASCII\n'),
        ('a.asc', '//X Y Z\n2\n'),
        ('a.pts', '2\n'),
    ],
)
def test_map_coordinates_as_text(tmp_path, name, header):
    (tmp_path / name).write_text(header + '500000.371 5400000.372 1\n500001.373 5400001.374 2\n')
    recording = READER.read(tmp_path / name)
    expected = [[500000.371, 5400000.372, 1], [500001.373, 5400001.374, 2]]
    np.testing.assert_allclose(recording.video.points + recording.origin, expected, 0, 1e-6)


@pytest.mark.parametrize('encoding', ['utf-8', 'cp1252'])
@pytest.mark.parametrize('form', ['ascii', 'binary_little_endian'])
def test_a_ply_with_a_comment_in_another_language(tmp_path, form, encoding):
    points = np.float32([[1, 2, 3], [4, 5, 6]])
    header = (PLY.format(form) + 'comment März\nend_header\n').encode(encoding)
    rows = b'1 2 3\n4 5 6\n' if form == 'ascii' else points.tobytes()
    (tmp_path / 'a.ply').write_bytes(header + rows)
    assert_frames(READER.read(tmp_path / 'a.ply').video, [points])


def test_a_binary_ply_that_was_written_in_text_mode(tmp_path):
    data = (PLY.format('binary_little_endian') + 'end_header\n').encode() + b'\n\n\x80?' * 6
    (tmp_path / 'a.ply').write_bytes(data.replace(b'\n', b'\r\n'))
    with pytest.raises(FourdetError, match='a.ply.*CR LF'):
        READER.read(tmp_path / 'a.ply')


def test_a_count_that_the_rows_do_not_reach(tmp_path):
    (tmp_path / 'a.asc').write_text('//X,Y,Z\n3\n1,2,3\n4,5,6\n')
    with pytest.raises(FourdetError, match='a.asc.* 3 .* 2'):
        READER.read(tmp_path / 'a.asc')


def test_matlab_7_3_with_an_empty_frame_and_a_note(tmp_path):
    frames = sample_frames()[:2]
    with h5py.File(tmp_path / 'a.mat', 'w', userblock_size=512) as file:
        stored = enumerate([np.uint64([0, 0]), *(frame.T for frame in frames)])
        cells = [file.create_dataset(f'#refs#/{n}', data=x) for n, x in stored]
        cells[0].attrs['MATLAB_empty'] = np.uint8(1)
        file.create_dataset('take', data=[[cell.ref for cell in cells]], dtype=h5py.ref_dtype)
        file.create_dataset('data', data=np.ones((9, 4), 'u2'))
        file['data'].attrs['MATLAB_class'] = np.bytes_('char')
    video = RecordingReader(channels=['intensity']).read(tmp_path / 'a.mat').video
    assert_frames(video, [np.empty((0, 4)), *frames])


@pytest.mark.parametrize('row_step', [0, 24, 9600])
def test_a_cloud_with_a_stale_row_step(row_step):
    points = np.arange(12, dtype='<f4').reshape(2, 2, 3)
    fields = [
        SimpleNamespace(name=a, offset=4 * n, datatype=7, count=1) for n, a in enumerate('xyz')
    ]
    sizes = {'height': 2, 'width': 2, 'point_step': 12, 'row_step': row_step}
    cloud = SimpleNamespace(fields=fields, is_bigendian=False, data=points.tobytes(), **sizes)
    assert cloud_columns(cloud)['z'].tolist() == [2, 5, 8, 11]


def test_depth_in_metres_big_endian_or_with_a_makers_fields(tmp_path):
    depth, path = sample_depths()[0], tmp_path / 'a.bag'
    *makers, data = writers.image(path, '/c/depth', 1, depth, 'mono16')
    messages = [
        writers.image(path, '/a/depth', 1, (depth / 1000).astype('f4'), '32FC1'),
        writers.image(path, '/b/depth', 1, depth.astype('>u2')),
        (*makers, data + np.float32(0.001).tobytes()),
    ]
    writers.write_messages(path, messages)
    with pytest.raises(FourdetError, match='/a/depth, /b/depth, /c/depth.*--topic'):
        READER.read(path)
    with pytest.raises(FourdetError, match='CameraInfo.*--intrinsics'):
        RecordingReader(topic='a/depth').read(path)
    for topic, *_ in messages:
        video = RecordingReader(topic=topic, intrinsics=CAMERA, unit='mm').read(path).video
        np.testing.assert_allclose(video.points, depth_to_points(depth, CAMERA), rtol=1e-6)


def test_intrinsics_that_a_bag_contradicts(tmp_path):
    path = writers.write_depth_bag(tmp_path / 'a.bag', sample_depths()[:1], [1])
    with pytest.warns(UserWarning, match='CameraInfo.*--intrinsics 40,40,16,10'):
        video = RecordingReader(intrinsics=(80, 80, 16, 10)).read(path).video
    assert_frames(video, [depth_to_points(sample_depths()[0], CAMERA._replace(fx=80, fy=80))])


def test_a_colour_movie_is_no_recording(tmp_path):
    movie = cv2.VideoWriter(str(tmp_path / 'a.mkv'), cv2.VideoWriter_fourcc(*'FFV1'), 8, (32, 20))
    movie.write(np.full((20, 32, 3), 9, 'u1'))
    movie.release()
    assert find_recordings(tmp_path, READER.source) == {}
    with pytest.raises(FourdetError, match='gray16le'):
        RecordingReader(intrinsics=CAMERA).read(tmp_path / 'a.mkv')


@pytest.mark.parametrize('name', ['a.las', 'a.laz', 'a.parquet', 'a.feather', 'ros1.mcap'])
def test_truncated_files(tmp_path, name):
    path, frames = tmp_path / name, [np.abs(frame) for frame in sample_frames()]
    if name in writers.TIMED_WRITERS:
        writers.TIMED_WRITERS[name](path, frames, 1 + np.arange(5) / 8)
    else:
        writers.write_las(path, np.concatenate(frames))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(FourdetError, match=f'{name}.*truncated'):
        READER.read(path)


@pytest.mark.parametrize('suffix', ['csv', 'txt', 'xyz', 'npz'])
def test_recordings_are_told_from_frames_even_if_the_first_is_short(tmp_path, suffix):
    for take, length in enumerate([1, 1, 5, 4]):
        writer = write.VIDEO_WRITERS['flat.npz' if suffix == 'npz' else 'table.csv']
        writer(tmp_path / f'take{take}.{suffix}', sample_frames()[:length])
    found = find_recordings(tmp_path, READER.source)
    assert [path.stem for path in found][-2:] == ['take2', 'take3']


def test_text_beside_recordings_is_no_recording(tmp_path):
    write.VIDEO_WRITERS['flat.npz'](tmp_path / 'take1.npz', sample_frames())
    (tmp_path / 'imu.txt').write_text('time x y z\n0 0 0 9.8\n0.1 0 0 9.8\n')
    assert list(find_recordings(tmp_path, READER.source)) == [tmp_path / 'take1.npz']


def test_a_long_recording_is_not_kept_in_memory(tmp_path, monkeypatch):
    depths = np.random.default_rng(0).integers(1, 999, (60, 100, 100)).astype('u2')
    write.write_depth_folder(tmp_path / 'a', depths)
    reader = RecordingReader(intrinsics=(90, 90, 50, 50))
    whole = reader.read(tmp_path / 'a')
    monkeypatch.setattr(paging, '_LARGEST_IN_MEMORY', 200_000)
    tracemalloc.start()
    spooled = reader.read(tmp_path / 'a')
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.video.points.nbytes / 3
    assert np.array_equal(spooled.video.points, whole.video.points)
    assert np.array_equal(spooled.input_rows, whole.input_rows)


def test_real_las_and_mcap_files(shared):
    samples = shared / 'data/samples'
    for name in ('simple.las', 'simple.laz'):
        recording, theirs = (
            READER.read(samples / 'las' / name, labelled=True),
            laspy.read(samples / 'las' / name),
        )
        np.testing.assert_allclose(recording.video.points + recording.origin, theirs.xyz, 0, 1e-3)
        assert np.array_equal(recording.video.point_labels, theirs.classification)
    scans = READER.read(samples / 'mcap/ouster_ros1.mcap')
    assert list(map(len, scans.video)) == [45716, 45809]
    assert scans.input_sizes.tolist() == [131072] * 2
