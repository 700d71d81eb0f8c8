import os

import cv2
import numpy as np
import pytest
import scipy.io
from plyfile import PlyData, PlyElement
from pypcd4 import PointCloud

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, depth_to_points
from fourdet.io.sources import find_recordings
from tests import recordings as write
from tests.recordings import (
    CAMERA,
    NUMBERS,
    assert_frames,
    sample_depths,
    sample_frames,
    table_text,
)

READER = RecordingReader(fps=10, channels=['intensity'])


@pytest.mark.parametrize('kind', write.FRAME_WRITERS)
def test_folder_of_frames(tmp_path, kind):
    folder = write.write_folder(tmp_path / 'my take é', sample_frames(), kind, NUMBERS)
    suffix = kind.split('.')[1]
    for stray in ('.DS_Store', 'Thumbs.db', 'notes.txt', f'._scan_1.{suffix}', f'map.{suffix}'):
        (folder / stray).write_bytes(b'\0stray')
    video = READER.read(folder).video
    assert_frames(video, sample_frames())
    assert video.timestamps.tolist() == [0.1, 0.2, 0.3, 1.0, 1.1]
    assert list(find_recordings(tmp_path, READER.source)) == [folder]


@pytest.mark.parametrize('kind', write.FRAME_WRITERS)
def test_empty_frames_and_nan(tmp_path, kind):
    frames = sample_frames()
    frames[2], frames[1][0, 1] = frames[2][:0], np.nan
    recording = READER.read(write.write_folder(tmp_path / 'a', frames, kind))
    assert_frames(recording.video, [frames[0], frames[1][1:], *frames[2:]])
    assert recording.input_sizes.tolist() == [5, 3, 0, 4, 6]
    assert recording.input_rows[5:7].tolist() == [1, 2]


@pytest.mark.parametrize('name', write.VIDEO_WRITERS)
def test_one_file_a_video(tmp_path, name):
    for take in (1, 2):
        write.VIDEO_WRITERS[name](tmp_path / f'{take}_{name}', sample_frames())
    assert_frames(READER.read(tmp_path / f'1_{name}').video, sample_frames())
    assert len(find_recordings(tmp_path, READER.source)) == 2


@pytest.mark.parametrize('name', write.DEPTH_WRITERS)
def test_depth(tmp_path, name):
    write.DEPTH_WRITERS[name](tmp_path / name, sample_depths())
    if name == 'folder':
        cv2.imwrite(str(tmp_path / name / 'colour_0.png'), np.zeros((20, 32, 3), 'u1'))
    video = RecordingReader(intrinsics=CAMERA).read(tmp_path / name).video
    assert_frames(video, [depth_to_points(depth, CAMERA) for depth in sample_depths()])
    with pytest.raises(FourdetError, match=f'{name}.*--intrinsics'):
        RecordingReader().read(tmp_path / name)


@pytest.mark.parametrize('name', ['one.bag', 'two'])
def test_ros_bags(tmp_path, name):
    times = 1.7e9 + np.array(NUMBERS) / 8
    path = write.write_bag(tmp_path / name, sample_frames(), times, ['/front', '/rear'])
    with pytest.raises(FourdetError, match='/front, /rear.*--topic'):
        READER.read(path)
    video = RecordingReader(channels=['intensity'], topic='/rear').read(path).video
    assert_frames(video, sample_frames())
    assert video.timestamps.tolist() == times.tolist()
    assert list(find_recordings(tmp_path, READER.source)) == [path]


@pytest.mark.parametrize(
    ('names', 'times'),
    [
        (['1.25', '1.5', '2', '10.5', '11'], [1.25, 1.5, 2, 10.5, 11]),
        ([1700000000_000000000 + n * 250_000_000 for n in range(5)], 1.7e9 + np.arange(5) / 4),
        ([f'cam2_{n}_v1' for n in NUMBERS], np.array(NUMBERS) / 10),
    ],
)
def test_times_in_names(tmp_path, names, times):
    video = READER.read(write.write_folder(tmp_path / 'a', sample_frames(), numbers=names)).video
    assert_frames(video, sample_frames())
    np.testing.assert_allclose(video.timestamps, times, rtol=0, atol=1e-6)


def test_copy_of_a_frame_is_reported(tmp_path):
    folder = write.write_folder(tmp_path / 'a', sample_frames()[:3], numbers=[1, 2, '2 (1)'])
    with pytest.raises(FourdetError, match=r'scan_2 \(1\).ply'):
        READER.read(folder)


def test_times_beside_the_points(tmp_path):
    np.savez(tmp_path / 'a.npz', points=write.ragged(sample_frames()), time_ms=NUMBERS)
    assert READER.read(tmp_path / 'a.npz').video.timestamps.tolist() == [n / 1e3 for n in NUMBERS]


def test_map_coordinates_keep_their_precision(tmp_path):
    frames = [frame.astype('f8') / 100 + [451_000, 5_412_000, 300, 0] for frame in sample_frames()]
    for kind in ('binary.ply', 'plain.npy', 'header.csv'):
        recording = READER.read(write.write_folder(tmp_path / kind, frames, kind))
        restored = recording.video.points[:, :3] + recording.origin
        np.testing.assert_allclose(restored, np.concatenate(frames)[:, :3], rtol=0, atol=1e-6)


def test_kitti_layout_with_poses_times_and_labels(tmp_path):
    frames = sample_frames()[:2]
    write.write_folder(tmp_path / 'velodyne', frames, 'kitti.bin', [0, 2])
    (tmp_path / 'labels').mkdir()
    for number, frame in zip([0, 2], frames, strict=True):
        np.full(len(frame), 7 << 16 | 40, '<u4').tofile(tmp_path / f'labels/scan_{number}.label')
    (tmp_path / 'times.txt').write_text('0\n0.11\n0.23\n')
    # The camera looks along the lidar's x, and moves forward by 1 a frame.
    (tmp_path / 'calib.txt').write_text('P0: 1 2 3\nTr: 0 -1 0 0 0 0 -1 0 1 0 0 0\n')
    (tmp_path / 'poses.txt').write_text(''.join(f'1 0 0 0 0 1 0 0 0 0 1 {z}\n' for z in range(3)))
    video = RecordingReader(poses=True).read(tmp_path, labelled=True).video
    assert_frames(video, [frames[0][:, :3], frames[1][:, :3] + [2, 0, 0]])
    assert video.centers.tolist() == [[0, 0, 0], [2, 0, 0]]
    assert video.timestamps.tolist() == [0, 0.23] and set(video.point_labels) == {40}
    assert list(find_recordings(tmp_path, READER.source)) == [tmp_path]


def test_quaternion_poses_in_map_coordinates(tmp_path):
    np.save(tmp_path / 'a.npy', np.array([[[0.001, 0, 0]] * 20] * 2))
    (tmp_path / 'a.poses.txt').write_text(
        '# t x y z q\n' + '0 5e6 0 0 0 0 0.70710678 0.70710678\n' * 2
    )
    recording = RecordingReader(poses=True).read(tmp_path / 'a.npy')
    np.testing.assert_allclose(recording.video.points[0], [0, 0.001, 0], atol=1e-9)
    assert recording.origin.tolist() == [5e6, 0, 0]


def test_colours(tmp_path):
    reader, packed = RecordingReader(channels=['red', 'green', 'blue']), np.uint32(0x0A141E)
    header = 'FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 1\nPOINTS 1\nDATA '
    bodies = [f'ascii\n1 2  3 {value} \n'.encode() for value in (packed, packed.view('f4'))]
    for body in [*bodies, b'binary\n' + np.float32([1, 2, 3]).tobytes() + packed.tobytes()]:
        (tmp_path / 'a.pcd').write_bytes(header.encode() + body)
        assert reader.read(tmp_path / 'a.pcd').video.points.tolist() == [[1, 2, 3, 10, 20, 30]]


@pytest.mark.parametrize('faces_first', [False, True])
@pytest.mark.parametrize('text', [False, True])
def test_mesh(tmp_path, text, faces_first):
    points = sample_frames()[0]
    faces = np.array([([0, 1, 2],)], [('vertex_indices', 'i4', (3,))])
    parts = [np.rec.fromarrays(points.T, names=write.FIELDS), faces]
    elements = list(map(PlyElement.describe, parts, ['vertex', 'face']))
    PlyData(elements[:: -1 if faces_first else 1], text).write(tmp_path / 'a.ply')
    assert_frames(READER.read(tmp_path / 'a.ply').video, [points])


def test_bounds_and_thinning():
    frame = np.c_[np.arange(100.0), np.zeros((100, 2))]
    reader = RecordingReader(bounds=[10, 49, -1, 1, -1, 1], max_points=8)
    xs = reader.read([frame]).video.points[:, 0]
    assert len(set(xs)) == 8 and xs.min() >= 10 and xs.max() <= 49


def test_links_that_loop(tmp_path):
    folder = write.write_folder(tmp_path / 'a', sample_frames())
    os.symlink(tmp_path, tmp_path / 'loop')
    assert list(find_recordings(tmp_path, READER.source)) == [folder]


@pytest.mark.filterwarnings('ignore:The principal point')
def test_real_files_have_the_points_that_their_libraries_give(shared):
    samples = shared / 'data/samples'

    def read(name, *channels):
        return RecordingReader(channels=channels, intrinsics=CAMERA).read(samples / name).video

    for name in ('pcd/capture0001.pcd', 'pcd/capture0002.pcd'):
        points = PointCloud.from_path(samples / name).numpy()
        assert np.array_equal(read(name).points, points[np.isfinite(points).all(axis=1)])
    assert len(read('pcd')) == 2
    vertices = PlyData.read(samples / 'ply/source.ply')['vertex'].data
    returns = [point for point in vertices.tolist() if any(point[:3])]
    assert np.array_equal(read('ply/source.ply', 'intensity').points, returns)
    scan = np.fromfile(samples / 'kitti/000000.bin', '<f4').reshape(-1, 4)
    assert np.array_equal(read('kitti/000000.bin', 'intensity').points, scan)
    with np.load(samples / 'synthia4d/example.npz') as frame:
        points = read('synthia4d/example.npz', 'red', 'green', 'blue').points
        assert np.array_equal(points, np.c_[frame['pc'], frame['rgb']])
    tables, movies = list(samples.glob('radar_csv/*.csv')), list(samples.rglob('*.avi'))
    assert (len(tables), len(movies)) == (2, 3)
    for path in tables:
        rows = np.loadtxt(path, 'f4', delimiter=',', skiprows=1)
        video = read(path, 'Doppler', 'Intensity')
        assert np.array_equal(video.points, rows[:, 2:])
        assert len(video) == 1 + np.count_nonzero(np.diff(rows[:, 0]))
    for path in movies:
        capture = cv2.VideoCapture(str(path))
        for frame in read(path):
            assert np.array_equal(frame, depth_to_points(capture.read()[1][..., 0], CAMERA))
        assert not capture.read()[0]


@pytest.mark.parametrize(
    ('names', 'steps'),
    [
        (['take1.0009', 'take1.0010', 'take1.0012'], [0.1, 0.2]),
        (['1700000000_500000000', '1700000000_750000000', '1700000001_250000000'], [0.25, 0.5]),
        (['20240101_120059.500', '20240101_120059.750', '20240101_120100.250'], [0.25, 0.5]),
        (['20240101120059500', '20240101120059750', '20240101120100250'], [0.25, 0.5]),
        (['1_33ms', '2_66ms', '4_133ms'], [0.1, 0.2]),
    ],
)
def test_other_names_of_frames(tmp_path, names, steps):
    video = READER.read(
        write.write_folder(tmp_path / 'a', sample_frames()[:3], numbers=names)
    ).video
    assert_frames(video, sample_frames()[:3])
    np.testing.assert_allclose(np.diff(video.timestamps), steps, atol=1e-6)


def test_two_recordings_in_one_folder(tmp_path):
    write.write_folder(tmp_path / 'a', sample_frames()[:4], numbers=['1_0', '1_1', '2_0', '2_1'])
    with pytest.raises(FourdetError, match='scan_1_1.ply.*scan_2_0.ply'):
        READER.read(tmp_path / 'a')


def test_tables_of_one_frame_each(tmp_path):
    for number, frame in zip(NUMBERS, sample_frames(), strict=True):
        text = table_text([frame], [f'12:00:{number:02}.5'], 'time,x,y,z,intensity,')
        (tmp_path / f'{number}.csv').write_text(text)
        (tmp_path / f'{number}.txt').write_text('A note on it.')
    video = READER.read(tmp_path).video
    assert_frames(video, sample_frames())
    assert (video.timestamps - 12 * 3600 - 0.5).tolist() == NUMBERS


def test_poses_at_another_rate(tmp_path):
    write.write_folder(tmp_path / 'a', sample_frames())
    with pytest.raises(FourdetError, match='a/poses.txt.*--no-poses'):
        RecordingReader(poses=True).read(tmp_path / 'a')
    (tmp_path / 'a/poses.txt').write_text('0 0 0 0 0 0 1\n' * 50)
    with pytest.raises(FourdetError, match='poses.txt.* 50 .* 5 '):
        RecordingReader(poses=True).read(tmp_path / 'a')


def test_other_orders_of_axes(tmp_path):
    points = np.random.default_rng(0).random((12, 200, 3), np.float32)
    scipy.io.savemat(tmp_path / 'a.mat', {'pc': points.T})
    for recording in (tmp_path / 'a.mat', [f.T for f in points], points.reshape(12, 10, 20, 3)):
        assert_frames(RecordingReader().read(recording).video, points)


def test_arrays_that_are_not_the_recordings(tmp_path):
    points, labels = np.ones((2, 4, 5, 3)), np.array([[[7] * 5] * 4, [[65535] * 5] * 4], 'u2')
    arrays = {'lidar/points': points, 'lidar/labels': labels, 'lidar/time_msec': [0, 500]}
    others = {'rgb/timestamps': [7, 8, 9], 't': [0, 0, 0], 'K1': np.eye(3), 'K2': np.eye(3)}
    write.write_h5(tmp_path / 'a.h5', **arrays, **others)
    video = RecordingReader().read(tmp_path / 'a.h5', labelled=True).video
    assert video.timestamps.tolist() == [0, 0.5]
    assert video.point_labels.tolist() == [7] * 20 + [-1] * 20
    frames = dict(zip(NUMBERS, sample_frames(), strict=True))
    write.write_h5(tmp_path / 'b.h5', **{f'frame_{n}/points': x for n, x in frames.items()})
    assert READER.read(tmp_path / 'b.h5').numbers.tolist() == NUMBERS


@pytest.mark.parametrize('width', [3, 5, 7])
def test_bin_of_another_width(tmp_path, width):
    points = np.random.default_rng(0).random((1024, width), np.float32) + 5 * np.arange(width)
    points.astype('f4').tofile(tmp_path / 'a.bin')
    with pytest.raises(FourdetError, match=f'--bin-columns {width}'):
        RecordingReader().read(tmp_path / 'a.bin')
    video = RecordingReader(bin_columns=width).read(tmp_path / 'a.bin').video
    np.testing.assert_allclose(video.points, points[:, :3], rtol=1e-6)


def test_old_pcd_with_decimals_in_an_integer_field(tmp_path):
    header = (
        'VERSION .5\nFIELDS x y z intensity\nSIZE 4 4 4 1\nTYPE F F F U\nPOINTS 1\nDATA ascii\n'
    )
    (tmp_path / 'a.pcd').write_text(f'{header}1 2 3 4.000000\n')
    assert READER.read(tmp_path / 'a.pcd').video.points.tolist() == [[1, 2, 3, 4]]
