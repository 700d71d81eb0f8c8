"""An ambiguous file is refused with the setting that it needs, and is read correctly with it."""

import numpy as np
import pytest
import scipy.io

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from tests import recordings as write
from tests.recordings import CAMERA, assert_frames


def blob(*shape):
    """Points 3 m ahead, in numbers that text holds exactly."""
    return np.round((np.random.default_rng(0).normal(0, 0.4, (*shape, 3)) + [0, 3, 0]) * 256) / 256


def save(path, header, rows, delimiter=','):
    lines = [delimiter.join(x if isinstance(x, str) else f'{x:.17g}' for x in row) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('\n'.join([header, *lines] if header else lines) + '\n')
    return path


def read(path, **settings):
    return RecordingReader(**settings).read(path).video


def refuse(path, message, **settings):
    with pytest.raises(FourdetError, match=message):
        read(path, **settings)


def seconds(video):
    return (video.timestamps - video.timestamps[0]).round(5).tolist()


@pytest.mark.parametrize('count', [8, 12])
def test_an_array_of_two_short_axes(count):
    points = blob(10, count)
    refuse(points.transpose(0, 2, 1), '--layout')
    assert_frames(read(points.transpose(0, 2, 1), layout='TCN'), points)
    assert_frames(read(points), points)


@pytest.mark.parametrize('layout', ['TNC', 'TCN', 'NCT', 'CNT', 'CTN'])
def test_a_layout_is_obeyed_and_checked(tmp_path, layout):
    points = blob(20, 70)
    np.save(tmp_path / 'a.npy', points.transpose(['TNC'.index(axis) for axis in layout]))
    assert_frames(read(tmp_path / 'a.npy', layout=layout), points)
    refuse(tmp_path / 'a.npy', '--layout', layout=layout.translate({78: 'C', 67: 'N'}))
    reader = RecordingReader(layout=layout)  # In memory, the usual layout is always good.
    assert_frames(reader.read(points).video, points)
    assert write.streamed(reader, [points[0, :7]])[0].tolist() == points[0, :7].tolist()


def test_points_with_many_columns_are_no_depth_images():
    points = np.dstack([blob(4, 64), np.ones((4, 64, 14))])
    refuse(points, '--intrinsics.*--layout TNC')
    assert_frames(read(points, layout='TNC'), points[..., :3])


@pytest.mark.parametrize('values', ['any', 'from float32', 'whole'])
@pytest.mark.parametrize('width', [3, 4, 5])
def test_bin_of_float64(tmp_path, width, values):
    rows = np.random.default_rng(0).normal(0, 30, (200, width)) + 40 * np.arange(width)
    rows = {'any': rows, 'from float32': rows.astype('f4'), 'whole': rows.round()}[values]
    rows.astype('f8').tofile(path := tmp_path / 'a.bin')
    refuse(path, '--bin-dtype float64')
    refuse(path, '--bin-dtype float64', bin_dtype='float32')
    assert_frames(read(path, bin_dtype='float64', bin_columns=width), [rows[:, :3].astype('f4')])


@pytest.mark.parametrize('width', [5, 6, 7, 8, 9, 10])
def test_bin_with_colours_or_normals(tmp_path, width):
    rows = np.c_[blob(1000) * [3, 1, 2], np.random.default_rng(1).random((1000, width - 3))]
    rows.astype('f4').tofile(path := tmp_path / 'a.bin')
    refuse(path, f'--bin-columns {width}')
    if width != 8:
        refuse(path, f'--bin-columns {width}', bin_columns=4)
    assert_frames(read(path, bin_columns=width), [rows[:, :3]])


@pytest.mark.parametrize('name', ['a.npy', 'a.mat', 'a.csv', 'a.txt'])
@pytest.mark.parametrize('leading', ['frame', 'time', 'frame,_'])
def test_a_matrix_that_begins_with_its_frames(tmp_path, name, leading):
    points, numbers = blob(6, 10), np.arange(6).repeat(10)
    first = {'frame': numbers, 'time': numbers / 10, 'frame,_': np.c_[numbers, np.arange(60) % 10]}
    rows, path = np.c_[first[leading], points.reshape(-1, 3)], tmp_path / name
    writers = {'a.npy': np.save, 'a.mat': lambda path, rows: scipy.io.savemat(path, {'a': rows})}
    writers.get(name, lambda path, rows: save(path, '', rows))(path, rows)
    refuse(path, f'--columns {leading},x,y,z')
    video = read(path, columns=[*leading.split(','), *'xyz'])
    assert_frames(video, points)
    assert seconds(video) == [n / 10 for n in range(6)]
    refuse(path, '--columns', columns=list('xyz'))


def test_a_matrix_that_ends_with_its_frames():
    rows = np.c_[blob(120), np.arange(12).repeat(10)]
    refuse(rows, '--columns x,y,z,frame')
    assert_frames(read(rows, columns=[*'xyz', 'frame']), blob(12, 10))
    assert len(read(np.c_[blob(160), np.arange(16).repeat(10)])) == 1  # A lidar's rings.


def test_depths_in_another_order_than_the_layout(tmp_path):
    depths = np.random.default_rng(0).integers(1, 999, (50, 20, 32)).astype('u2')
    np.save(tmp_path / 'a.npy', depths)
    refuse(tmp_path / 'a.npy', '--layout HWT', layout='HWT', intrinsics=CAMERA)
    assert len(read(depths, layout='HWT', intrinsics=CAMERA)) == 50


@pytest.mark.parametrize('points', [1, 4])
def test_a_spreadsheets_serial_dates(tmp_path, points):
    days = 45353.5 + np.arange(3).repeat(points) / 86400
    path = save(tmp_path / 'a.csv', 'time,x,y,z', np.c_[days, blob(3 * points)])
    refuse(path, '--time-unit day')
    assert seconds(read(path, time_unit='day')) == [0, 1, 2]


def test_a_grid_is_no_matrix_of_frames():
    rows = np.c_[np.indices((9, 9)).reshape(2, -1).T + 1, blob(81)[:, :1]]
    assert_frames(read(rows), [rows[:, :3]])


@pytest.mark.parametrize(('unit', 'factor'), [('ms', 1e3), ('us', 1e6), ('ns', 1e9)])
@pytest.mark.parametrize('start', [0, 2000])
@pytest.mark.parametrize('place', ['table', 'array', 'listing'])
def test_times_since_power_on(tmp_path, place, start, unit, factor):
    points, times = blob(4, 20), (start + np.arange(4) / 8) * factor
    if place == 'table':
        path = save(tmp_path / 'a.csv', 't,x,y,z', np.c_[times.repeat(20), points.reshape(-1, 3)])
    elif place == 'array':
        np.savez(path := tmp_path / 'a.npz', points=points, timestamps=times)
    else:
        path = write.write_folder(tmp_path / 'a', points, 'plain.npy')
        np.savetxt(path / 'times.txt', times)
    refuse(path, f'--time-unit {unit}')
    refuse(path, f'--time-unit {unit}.*--fps', time_unit='s')
    assert seconds(read(path, time_unit=unit)) == [0, 0.125, 0.25, 0.375]


def test_slow_frames_are_read_at_a_frame_rate_that_says_so(tmp_path):
    path = save(tmp_path / 'a.csv', 't,x,y,z', np.c_[np.arange(3).repeat(4) * 60, blob(12)])
    assert seconds(read(path, fps=0.02)) == [0, 60, 120]


@pytest.mark.parametrize('suffix', ['csv', 'txt'])
@pytest.mark.parametrize(
    ('start', 'step', 'factor', 'expected'),
    [(900, 0.05, 1e6, 0.05), (900, 0.05, 1e9, 0.05), (1.7e9, 0.05, 1, 0.05), (0, 0, 1, 0.1)],
)
def test_frames_whose_points_have_times(tmp_path, suffix, start, step, factor, expected):
    points = blob(3, 100)
    for number, frame in enumerate(points):
        times = (start + number * step + np.arange(100) / 2100) * factor
        save(tmp_path / f'{number}.{suffix}', 'x,y,z,timestamp', np.c_[frame, times])
    video = read(tmp_path)
    assert_frames(video, points)
    assert seconds(video) == [0, expected, 2 * expected]


def test_a_long_scan_is_cut_into_frames(tmp_path):
    path = save(tmp_path / 'a.csv', 'time (ms),x,y,z', np.c_[np.arange(1000), blob(1000)])
    assert_frames(read(path, frame_seconds=0.25), blob(4, 250))


@pytest.mark.parametrize('drive', ['', 'velodyne_points', 'velodyne_points/data'])
def test_kitti_raw(tmp_path, drive):
    frames = write.sample_frames()[:3]
    write.write_folder(tmp_path / 'velodyne_points/data', frames, 'kitti.bin')
    stamps = ('13:02:59.900000001', '13:03:00.003500000', '13:03:00.210500999')
    save(tmp_path / 'velodyne_points/timestamps.txt', '', [[f'2011-09-26 {x}'] for x in stamps])
    assert seconds(read(tmp_path / drive)) == [0, 0.1035, 0.3105]


@pytest.mark.parametrize(('points', 'poses'), [(1000, 1), (100, 1), (1, 1000)])
def test_poses_in_another_unit(tmp_path, points, poses):
    scene, steps = blob(30), np.arange(4)[:, None] * [0.0625, 0, 0]
    np.save(path := tmp_path / 'a.npy', (scene - steps[:, None]) * points)
    save(tmp_path / 'a.poses.txt', '', np.c_[steps * poses, [[0, 0, 0, 1]] * 4], ' ')
    refuse(path, f'--pose-scale {points / poses:g}', poses=True)
    assert_frames(read(path, poses=True, pose_scale=points / poses), [scene * points] * 4)
    save(tmp_path / 'a.poses.txt', '', np.c_[steps * points, [[0, 0, 0, 1]] * 4], ' ')
    assert_frames(read(path, poses=True), [scene * points] * 4)


@pytest.mark.parametrize(
    'text',
    [
        '0 -1 0 1 1 0 0 2 0 0 1 3\n',
        '0,-1,0,1,1,0,0,2,0,0,1,3,0,0,0,1\r\n',
        '0 -1 0 1\n1 0 0 2\n0 0 1 3\n0 0 0 1\n',
        'time;x;y;z;qx;qy;qz;qw\n0,5;1;2;3;0;0;0,70710678;0,70710678\n',
        '# stamp tx ty tz qw qx qy qz\n7 1 2 3 0.70710678 0 0 0.70710678\n',
        'image,x,y,z,qx,qy,qz,qw,note\na.png,1,2,3,0,0,0.70710678,0.70710678,ok\n',
        'CamX CamY CamZ QW QX QY QZ\n1 2 3 0.70710678 0 0 0.70710678\n',
        'index,x,y,z,qx,qy,qz,qw,quality\n0,1,2,3,0,0,0.70710678,0.70710678,0.1\n',
        '#t,p_R_x [m],p_R_y,p_R_z,q_R_w,q_R_x,q_R_y,q_R_z,v_R_x,v_R_y,v_R_z\n'
        '7,1,2,3,0.70710678,0,0,0.70710678,9,9,9\n',
    ],
)
def test_forms_of_a_pose(tmp_path, text):
    np.save(tmp_path / 'a.npy', [[[5.0, 0, 0]] * 4])
    (tmp_path / 'a.poses.txt').write_text(text)
    np.testing.assert_allclose(read(tmp_path / 'a.npy', poses=True).points[0], [1, 7, 3], atol=1e-6)


def test_poses_that_cannot_be_applied(tmp_path):
    write.write_folder(tmp_path / 'velodyne', write.sample_frames()[:1], 'kitti.bin')
    (tmp_path / 'poses.txt').write_text('1 0 0 0 0 1 0 0 0 0 1 0 5 6 7 1\n')
    refuse(tmp_path, 'poses.txt.*0 0 0 1', poses=True)
    (tmp_path / 'poses.txt').write_text('0 n/a 0 0 0 0 1\n0 0 0 0 0 0 1\n')
    refuse(tmp_path, 'line 1 .*column 2', poses=True)
    (tmp_path / 'poses.txt').write_text('1 0 0 0 0 1 0 0 0 0 1 0\n')
    (tmp_path / 'calib.txt').write_text('P0: 7 0 6 0 0 7 1 0 0 0 1 0\n')
    refuse(tmp_path, 'calib.txt.*Tr:', poses=True)
    (tmp_path / 'calib.txt').write_text('')
    refuse(tmp_path, 'calib.txt.*empty', poses=True)


def test_units_in_a_header(tmp_path):
    path = save(tmp_path / 'a.csv', 'x (mm),y_cm,Z [metres]', [[1500, 150, 1.5]])
    assert read(path).points.tolist() == [[1500] * 3]
    assert read(path, unit='m', scale=2).points.tolist() == [[3] * 3]
    refuse(save(path, 'x (px),y (px),z (mm)', [[1, 2, 3]]), 'px')


@pytest.mark.parametrize(
    ('cell', 'delimiter', 'decimal'),
    [('"1,200"', ',', '.'), ('1,200', '\t', '.'), ('1.200', ';', ',')],
)
def test_thousands_separators(tmp_path, cell, delimiter, decimal):
    rows = [[900, 850, 700]] * 150 + [[cell, 850, cell]]  # Far below the header.
    path = save(tmp_path / 'a.csv', delimiter.join('xyz'), rows, delimiter)
    refuse(path, f'1.200.*--decimal \\{decimal}')
    assert read(path, decimal=decimal).points[-1].tolist() == [1200, 850, 1200]


@pytest.mark.parametrize('tracks', [[7, 8], ['left', 'right']])
def test_rows_grouped_by_another_column(tmp_path, tracks):
    points = blob(2, 10, 4)
    rows = [
        (t, x, *p)
        for x, some in zip(tracks, points, strict=True)
        for t in range(10)
        for p in some[t]
    ]
    path = save(tmp_path / 'a.csv', 'frame,track,x,y,z', rows)
    refuse(path, 'track.*--row-order sort')
    assert_frames(read(path, row_order='sort'), np.concatenate(points, axis=1))
    assert_frames(read(path, row_order='keep'), np.concatenate(points))
    assert_frames(read(save(path, 'frame,take,x,y,z', rows)), np.concatenate(points))


def test_a_radars_count_of_points_is_no_track(tmp_path):
    numbers, counts = np.tile(np.arange(40), 2).repeat(2), (np.arange(80) // 8).repeat(2)
    path = save(tmp_path / 'a.csv', 'Frame #,# Obj,x,y,z', np.c_[numbers, counts, blob(160)])
    assert len(read(path)) == 80
    save(path, 'frame,track_id,x,y,z', np.c_[numbers, counts, blob(160)])
    refuse(path, 'track_id.*--row-order')


def test_a_row_that_comes_late(tmp_path):
    numbers = np.arange(10).repeat(4)
    numbers[[23, 24]] = 6, 5
    path = save(tmp_path / 'a.csv', 'frame,x,y,z', np.c_[numbers, blob(40)])
    refuse(path, 'frame 5 .*--row-order')
    assert list(map(len, read(path, row_order='sort'))) == [4] * 10


@pytest.mark.parametrize('frame_id', ['base_link', '', 1])
def test_frame_id_as_ros_means_it(tmp_path, frame_id):
    points = blob(5, 6)
    rows = [(t / 10, frame_id, *point) for t, frame in enumerate(points) for point in frame]
    assert_frames(read(save(tmp_path / 'a.csv', 'time,frame_id,x,y,z', rows)), points)
    numbered = [(round(row[0] * 10), *row[1:]) for row in rows]
    assert_frames(read(save(tmp_path / 'a.csv', 'frame,frame_id,x,y,z', numbered)), points)
    path = save(tmp_path / 'a.csv', 'scan,frame_id,x,y,z', numbered)
    assert_frames(read(path, frame_column='scan'), points)


def test_a_radar_without_z(tmp_path):
    path = save(tmp_path / 'a.csv', 'frame,X,Y,doppler', [[1, 2, 3, 4]])
    assert read(path, channels=['doppler']).points.tolist() == [[2, 3, 0, 4]]
    refuse(save(path, 'frame,x,y,height', [[1, 2, 3, 4]]), "'height'.*--columns")
    assert read(path, columns=['frame', *'xyz']).points.tolist() == [[2, 3, 4]]
    refuse(blob(2, 30)[..., :2], '--columns')
    assert_frames(read(blob(2, 30)[..., :2], columns=['x', 'y']), blob(2, 30) * [1, 1, 0])


def test_a_root_joint_is_no_missing_return():
    joints = blob(3, 21) - blob(3, 21)[:, :1]
    assert_frames(read(joints), joints)
    assert_frames(read(joints, keep_origin=False), joints[:, 1:])
    far = np.concatenate([np.zeros((3, 1, 3)), blob(3, 21)], axis=1)
    assert_frames(read(far), far[:, 1:])
    assert_frames(read(far, keep_origin=True), far)


def test_other_placeholders():
    points = blob(2, 30)
    points[:, 0], points[:, 1, 2], points[:, 2, 2] = -1, 65535, -1
    assert_frames(read(points, invalid=[-1]), points[:, 2:])
    points[:, 3, 2] = 70_000  # Now 65535 is a height among others.
    assert_frames(read(points), points)
    depths = np.full((2, 20, 32), 2047, 'u2')
    depths[:, 0, :5] = 900
    assert list(map(len, read(depths, intrinsics=CAMERA, invalid=[2047]))) == [5, 5]


@pytest.mark.parametrize(
    'setting',
    [{'layout': 'TN'}, {'time_unit': 'h'}, {'scale': 0}, {'columns': 'xyz'}, {'invalid': 5}],
)
def test_bad_settings(setting):
    with pytest.raises(FourdetError, match=f'^{next(iter(setting))} '):
        RecordingReader(**setting)
