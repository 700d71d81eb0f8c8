"""Which rows and files make a frame, when each frame was taken, and what is left out."""

import numpy as np
import pandas as pd
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.listing import describe_unread, unread_files
from fourdet.io.sources import find_recordings
from tests import recordings as write
from tests.io.writers import files_left_out
from tests.recordings import assert_frames

READER = RecordingReader()
JOINTS = ['Pelvis', 'Thorax', 'Hand_R', 'LeftIndex']
BODY = np.random.default_rng(0).integers(1, 999, (6, 4, 3)) / 8


def skeletons(spelling='{joint}_{axis}', **shared):
    columns = {
        spelling.format(joint=joint, axis=axis, AXIS=axis.upper(), n=n): BODY[:, n, place]
        for n, joint in enumerate(JOINTS)
        for place, axis in enumerate('xyz')
    }
    return pd.DataFrame(shared | columns)


@pytest.mark.parametrize(
    'spelling',
    [
        *('{joint}.{axis}', '{joint}{AXIS}', '{joint} {AXIS} (mm)', '{axis}_{joint}', '{axis}{n}'),
        *(
            '{joint}[{axis}]',
            'joint{n}_{axis}',
            '{joint}.position.{axis}',
            '{joint}_{AXIS}position',
        ),
    ],
)
@pytest.mark.parametrize('clock', [{}, {'Time (ms)': np.arange(6)}, {'Frame': np.arange(6) + 7}])
def test_a_row_for_each_skeleton(tmp_path, spelling, clock):
    skeletons(spelling, **clock).to_csv(tmp_path / 'a.csv', index=False)
    video = READER.read(tmp_path / 'a.csv').video
    assert_frames(video, BODY)
    np.testing.assert_allclose(np.diff(video.timestamps), 0.001 if 'Time (ms)' in clock else 0.1)


@pytest.mark.parametrize('name', ['a.txt', 'a.parquet'])
def test_skeletons_with_more_than_positions(tmp_path, name):
    table = skeletons('{joint}_{axis}', time=np.arange(6) // 2, body=['ann', 'bo'] * 3)
    others = [f'{kind}{axis}' for kind in ('rot_', 'v', 'ori.', 'q') for axis in 'xyz']
    table = table.assign(**{f'{j}_{x}': 0.5 for j in JOINTS for x in [*others, 'qw', 'confidence']})
    table.loc[0, ['Thorax_x', 'Thorax_y', 'Thorax_z']] = np.nan
    table.to_csv(tmp_path / 'a.txt', sep=';', decimal=',')
    table.to_parquet(tmp_path / 'a.parquet')
    points = np.dstack([BODY, np.full((6, 4), 0.5)]).reshape(3, 8, 4)
    video = RecordingReader(channels=['confidence']).read(tmp_path / name).video
    assert_frames(video, [np.delete(points[0], 1, axis=0), *points[1:]])


def test_skeletons_with_a_unit_without_a_header_or_damaged(tmp_path):
    table, path = skeletons('{joint}_{axis}_cm'), tmp_path / 'a.csv'
    table.to_csv(path, index=False)
    assert_frames(RecordingReader(unit='mm').read(path).video, BODY * 10)
    path.write_text(path.read_text()[:-20])
    with pytest.raises(FourdetError, match='a.csv.*line 7'):
        READER.read(path)
    table.to_csv(path, index=False, header=False)
    assert_frames(RecordingReader(columns=list(table)).read(path).video, BODY)
    np.savetxt(path, np.tile(table, 5))
    with pytest.raises(FourdetError, match='a.csv.*--columns'):
        READER.read(path)


@pytest.mark.parametrize('header', ['x,y,z,vx,vy,vz', 'pos_x,pos_y,pos_z,goal_x,goal_y,goal_z'])
def test_a_point_with_a_second_vector_is_no_skeleton(tmp_path, header):
    np.savetxt(tmp_path / 'a.csv', BODY[:, :2].reshape(6, 6), delimiter=',', header=header)
    assert_frames(READER.read(tmp_path / 'a.csv').video, [BODY[:, 0]])


def frames_in(order):
    return write.table_text([np.full((9, 4), n + 1) for n in order], order)


@pytest.mark.parametrize('numbers', [range(12), range(1, 13), range(8, 120), range(0, 300, 7)])
@pytest.mark.parametrize('name', ['{}.ply', '{}_cloud.ply'])
def test_frames_joined_in_the_order_of_their_names(tmp_path, numbers, name):
    order = sorted(numbers, key=name.format)
    (tmp_path / 'a.csv').write_text(frames_in(order))
    np.savez(tmp_path / 'a.npz', points=[np.full((20, 3), n + 1.0) for n in order], frame=order)
    for path in tmp_path.iterdir():
        recording = READER.read(path)
        assert recording.numbers.tolist() == [x[0, 0] - 1 for x in recording.video] == list(numbers)


def test_frames_in_another_order_or_with_a_counter_that_restarts(tmp_path):
    (path := tmp_path / 'a.csv').write_text(frames_in([*range(0, 20, 2), *range(1, 20, 2)]))
    with pytest.raises(FourdetError, match='--row-order sort'):
        READER.read(path)
    for order in ([*range(100, 120), *range(20, 30)], [*range(250, 256), *range(9)]):
        path.write_text(frames_in(order))
        assert READER.read(path).numbers.tolist() == order


@pytest.mark.parametrize('seconds', [1, 30, 150])
def test_serial_dates_that_last_as_long_as_a_sweep_would(tmp_path, seconds):
    count = 1000 // seconds + 1
    table = pd.DataFrame({'time': 45353.5 + np.arange(count) * seconds / 86400, 'x': 1, 'y': 2})
    table.to_csv(path := tmp_path / 'a.csv', index=False)
    with pytest.raises(FourdetError, match='--time-unit day'):
        READER.read(path)
    video = RecordingReader(time_unit='day', fps=1 / seconds).read(path).video
    np.testing.assert_allclose(np.diff(video.timestamps), [seconds] * (count - 1), atol=1e-3)
    assert len(RecordingReader(time_unit='s').read(path).video) == 1
    table.assign(ring=0).to_csv(path, index=False)
    assert len(READER.read(path).video) == 1


@pytest.mark.parametrize(
    ('name', 'header', 'row'),
    [
        ('timestamps.txt', 'frame time_ms', '{n} {ms}'),
        ('timestamps.txt', '# index, timestamp [ms]', '{n}, {ms}'),
        ('timestamps.txt', 'Frame No.\tTime (ms)\texposure', '{n}\t{ms}\t33'),
        ('timestamps.txt', 'time (s) frame', '{s} {n}'),
        ('timestamps.txt', '', '{n:06} {s}'),
        ('timestamps.txt', '', '{s},{n}'),
        ('timestamps.txt', '', '{n},{unix_ms}'),
        ('timestamps.txt', '# timestamp filename', '{s} depth/scan_{n}.npy'),
        ('timestamps.txt', '', 'scan_{n} 2024-05-01 10:00:{s:06.3f}'),
        ('timestamps.txt', 'seq secs nsecs', '{n} {whole} {ns}'),
        ('timestamps.csv', 'frame|exposure_time|timestamp', '{n}|0.01|{s}'),
        ('timestamps.csv', 'frame;Zeit', '{n};{comma}'),
        ('times.csv', 'file,device_time_ms,host_time', 'scan_{n}.npy,{ms},{n}'),
    ],
)
@pytest.mark.parametrize('listed', [[3, 4, 6], [6, 5, 4, 3, 2]])
def test_times_beside_the_frames_numbers(tmp_path, name, header, row, listed):
    write.write_folder(folder := tmp_path / 'a', BODY[:3], 'plain.npy', [3, 4, 6])
    lines = [header] if header else []
    for n in listed:
        ms = 7000 + 125 * n
        seconds = {'s': ms / 1000, 'comma': f'{ms / 1000}'.replace('.', ','), 'whole': ms // 1000}
        lines.append(
            row.format(n=n, ms=ms, unix_ms=17 * 10**11 + ms, ns=ms % 1000 * 10**6, **seconds)
        )
    (folder / name).write_text('\n'.join(lines) + '\n')
    np.testing.assert_allclose(np.diff(READER.read(folder).video.timestamps), [0.125, 0.25])
    assert files_left_out(tmp_path, find_recordings(tmp_path, READER.source)) == []


@pytest.mark.parametrize(
    ('text', 'outcome'),
    [
        ('0,5\n0,75\n1,25\n', [0.5, 0.75, 1.25]),
        ('frame time\n1 0.5\n2 0.75\n3 1.25\n', [0.5, 0.75, 1.25]),  # The files count from 0.
        ('0.5 7.5\n0.75 8.5\n1.25 9.5\n', 'header'),
        ('frame dt\n0 0.5\n1 0.25\n2 0.5\n', 'header'),
        ('0 0.5\n1 0.75\n2\n', 'line 3'),
        ('0.5\nlost\n1.25\n', 'line 2'),
    ],
)
def test_other_lists_of_times(tmp_path, text, outcome):
    write.write_folder(folder := tmp_path / 'a', BODY[:3], 'plain.npy')
    (folder / 'times.txt').write_text(text)
    if isinstance(outcome, list):
        assert READER.read(folder).video.timestamps.tolist() == outcome
    else:
        with pytest.raises(FourdetError, match=f'times.txt.*{outcome}'):
            READER.read(folder)


@pytest.mark.parametrize('suffix', ['.e57', '.exr', '.xyzi'])
def test_frames_in_an_unknown_format(tmp_path, suffix):
    for number in range(3):
        (tmp_path / f'{number}{suffix}').write_bytes(b'\0')
    with pytest.raises(FourdetError, match=f'3 \\{suffix} files'):
        READER.read(tmp_path)


def test_every_file_is_read_or_counted(tmp_path):
    text = write.table_text(write.sample_frames())
    recordings = ['take1.csv', 'take2.asc', 'take3.TXT', 'take4.dat', 'take5.tsv']
    for name in (*recordings, 'take1.txt', 'take6.log', 'take7.log', 'README', '.hidden'):
        (tmp_path / name).write_text(text)
    folder = write.write_folder(tmp_path / 'frames_of/take8', write.sample_frames())
    write.write_pcd(folder / 'scan_5.pcd', write.sample_frames()[0])
    write.write_ply(tmp_path / 'room.ply', write.sample_frames()[0])
    found = find_recordings(tmp_path, READER.source)
    assert [path.name for path in found] == ['take8', *recordings]
    unread = files_left_out(tmp_path, found)
    counts = {'.log': 2, '.pcd': 1, '': 1, '.ply': 1, '.txt': 1}
    assert {kind.suffix: kind.files for kind in unread} == counts
    assert all(kind.example in describe_unread(unread) for kind in unread)
    others = unread_files(tmp_path, [folder], lambda x: 'odd' if x.suffix[:2] == '.p' else None)
    assert others == [('.ply', 'odd', 1, 'room.ply')]
    assert describe_unread(unread_files(tmp_path, [tmp_path], 'odd')) == ''


VICON = 'Trajectories\n200\n,,A:Hip,,,A:Neck,,,A:RHand,,,A:LHand,,\nFrame,Sub Frame{}\n,{}'
MOTIVE = 'Format Version,1.23,Length Units,Millimeters\n\n,{}\nFrame,Time (Seconds){}'


@pytest.mark.parametrize(
    ('header', 'rotations', 'scale'),
    [
        (VICON.format(',X,Y,Z' * 4, ',mm' * 12), 0, 0.1),
        (MOTIVE.format((',Rotation' * 4 + ',Position' * 3) * 4, ',X,Y,Z,W,X,Y,Z' * 4), 4, 0.1),
        (MOTIVE.format((',Rotation' * 3 + ',Position' * 3) * 4, ',X,Y,Z' * 8), 3, 0.1),
        ('frame,time' + ',x,y,z' * 4, 0, 1),
        ('frame,time' + ',x (mm),y (mm),z (mm)' * 4, 0, 0.1),
    ],
)
def test_markers_whose_headers_repeat(tmp_path, header, rotations, scale):
    markers = np.dstack([np.full((6, 4, rotations), 0.5), BODY]).reshape(6, -1)
    rows = np.c_[np.arange(6), np.arange(6) / 200 * ('Sub' not in header), markers]
    np.savetxt(tmp_path / 'a.csv', rows, '%g', ',', header=header, comments='')
    video = RecordingReader(unit='cm').read(tmp_path / 'a.csv').video
    np.testing.assert_allclose(np.stack(list(video)), BODY * scale, rtol=1e-5)
    np.testing.assert_allclose(np.diff(video.timestamps), 0.005)


@pytest.mark.parametrize(('column', 'name'), [('frame', 'frame_{}'), ('File name', 'p1/{}.ply')])
def test_frames_that_are_named_in_a_column(tmp_path, column, name):
    rows = [(name.format(n), n, 1, z) for n in sorted(range(1, 13), key=str) for z in range(9)]
    pd.DataFrame(rows, columns=[column, *'xyz']).to_csv(tmp_path / 'a.csv', index=False)
    recording = READER.read(tmp_path / 'a.csv')
    assert recording.numbers.tolist() == [x[0, 0] for x in recording.video] == list(range(1, 13))


@pytest.mark.parametrize('name', ['Timestamps.TXT', 'time.txt', 'lidar_timestamps.csv'])
@pytest.mark.parametrize('title', ['', 'sep=,\nHall\n\nframe,time,exposure\n'])
def test_other_names_and_columns_for_a_list_of_times(tmp_path, name, title):
    write.write_folder(tmp_path / 'lidar', BODY[:3], 'plain.npy')
    (tmp_path / 'radar').mkdir()
    (tmp_path / 'radar_timestamps.csv').write_text('1\n2\n3\n')
    (tmp_path / name).write_text(title + '0,0.5,12.5\n1,0.75,11.5\n2,1.25,12.5\n')
    assert READER.read(tmp_path).video.timestamps.tolist() == [0.5, 0.75, 1.25]
    (tmp_path / name).write_text('frame,time\n0,\n1,\n2,\n')
    with pytest.raises(FourdetError, match=name):
        READER.read(tmp_path)


@pytest.mark.filterwarnings('error::UserWarning')
@pytest.mark.parametrize('name', ['scan_3.xyz', 'scan_3.e57', 'timestamps.json', 'data.csv'])
def test_a_file_among_the_frames_that_is_not_read(tmp_path, name):
    write.write_folder(folder := tmp_path / 'a', BODY[:3], 'plain.npy')
    for number in range(4):
        (folder / f'scan_{number}.jpg').touch()
    assert len(READER.read(folder).video) == 3
    (folder / name).write_text('frame,time\n' if name == 'data.csv' else '1 2 3\n')
    with pytest.warns(UserWarning, match=name):
        READER.read(folder)


def test_skeletons_with_other_names_for_their_times(tmp_path):
    table = skeletons('{joint}pos{axis}', elapsed_time_ms=np.arange(6) * 40)
    table = table.assign(**{f'pelvisrot{axis}': 0.5 for axis in 'xyz'})
    table.to_csv(tmp_path / 'a.csv', index=False)
    table = skeletons('{AXIS}{n}')
    rows = np.c_[np.arange(6) + 1, np.arange(6) / 25, table]
    header = '\t'.join(['PathFileType\t4\nFrame#', 'Time', 'Pelvis\n', '', *table]) + '\n'
    np.savetxt(tmp_path / 'a.trc', rows, '%g', '\t', header=header, comments='')
    for path in tmp_path.iterdir():
        assert_frames(video := READER.read(path).video, BODY)
        np.testing.assert_allclose(np.diff(video.timestamps), 0.04)
