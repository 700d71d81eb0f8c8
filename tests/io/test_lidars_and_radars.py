"""What lidars, radars and their recorders write."""

import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.sources import find_recordings
from tests import recordings as write
from tests.io import writers
from tests.io.writers import ti_packet
from tests.recordings import assert_frames

pytestmark = pytest.mark.filterwarnings('error::UserWarning')
READER = RecordingReader()
FRAMES = [np.abs(frame).round() + 1 for frame in write.sample_frames()]
XYZ = [frame[:, :3] for frame in FRAMES]
TIMES = 1.7e9 + np.arange(5) / 8


def scan(rings=16, beams=128, degrees=360):
    """[rings, beams, 3] points, with no return for a fifth of the beams."""
    rng = np.random.default_rng(0)
    up = np.radians(np.linspace(-25, 5, rings))[:, None]
    around = np.radians(np.arange(beams) * degrees / beams) + rng.uniform(0, 0.05, (rings, 1))
    rays = np.dstack([np.cos(around), np.sin(around), np.tan(up) + 0 * around])
    points = rays * rng.uniform(2, 30, (rings, beams, 1)) + [0, 0, 0.036]
    return (points * (rng.random((rings, beams, 1)) > 0.2)).round(3).astype('f4')


def camera_cloud():
    depth, (rows, columns) = writers.room()[0], np.mgrid[-24:24, -32:32] / 50
    return np.dstack([columns * depth, rows * depth, depth]).astype('f4')


@pytest.mark.parametrize('grid', [scan(), scan(128, 64, 90), scan(8, 32), camera_cloud()])
@pytest.mark.parametrize('axes', [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
@pytest.mark.parametrize('missing', [0, np.nan])
def test_an_organised_scan_is_one_frame(grid, axes, missing):
    returns = grid.any(axis=2, keepdims=True)
    stored = np.where(returns, np.dstack([grid, returns]), np.float32(missing)).transpose(axes)
    (frame,) = READER.read(stored).video
    assert np.array_equal(np.unique(frame, axis=0), np.unique(grid[returns[..., 0]], axis=0))


def test_a_folder_of_organised_scans_is_one_recording(tmp_path):
    for number in range(3):
        np.savez(tmp_path / f'{number}.npz', xyz=scan(), signal=np.full((16, 128), number))
    assert list(find_recordings(tmp_path, READER.source)) == [tmp_path]
    video = RecordingReader(channels=['signal']).read(tmp_path).video
    assert [set(frame[:, 3]) for frame in video] == [{0}, {1}, {2}]
    with pytest.warns(UserWarning, match='--layout TNC'):
        assert len(RecordingReader(layout='TNC').read(scan()).video) == 16


def test_videos_are_no_organised_scans():
    body = np.random.default_rng(0).normal([3, 0, 0], 0.02, (64, 3))
    rising = body + np.linspace([0, 0, -1], [0, 0, 1], 16)[:, None]
    still_scans, flat_scans = np.stack([scan().reshape(-1, 3)] * 16), scan() * [1, 1, 0]
    for video in (rising, still_scans, flat_scans):
        assert len(READER.read(video).video) == 16


@pytest.mark.parametrize('first', ['X1 (m),Y1 (m),Z1 (m)', 'X (m),Y (m),Z (m)'])
@pytest.mark.parametrize('returns', [1, 2])
@pytest.mark.parametrize('lost', [slice(0), slice(4), slice(9, 13)])
def test_ousters_tables(tmp_path, first, returns, lost):
    points = scan(4, 64).swapaxes(0, 1)
    points[lost] = 0
    beam, row = np.indices((64, 4)).reshape(2, -1)
    points = points.reshape(-1, 3)
    for number in range(2):
        times = 4 * 10**11 + number * 10**8 + beam * 10**8 // 64
        times.reshape(64, 4)[lost] = 0
        table = {'# TIMESTAMP (ns)': times, 'ROW': row, 'MEASUREMENT_ID': beam, 'RANGE (mm)': 9}
        table |= dict(zip(first.split(','), points.T, strict=True))
        table |= {f'{axis}2 (m)': 1.5 for axis in 'XYZ' if returns == 2}
        text = pd.DataFrame(table).to_csv(index=False).replace(',', ', ')
        (tmp_path / f'os_{number}.csv').write_text(f'# frame num: {number}\n{text}')
    video = READER.read(tmp_path).video
    assert_frames(video, [points[points.any(axis=1)]] * 2)
    np.testing.assert_allclose(np.diff(video.timestamps), 0.1)


@pytest.mark.parametrize(
    ('name', 'package'),
    [
        ('a.bag', 'livox_ros_driver'),
        ('ros1.mcap', 'livox_ros_driver2'),
        ('ros2', 'livox_ros_driver2'),
        ('cdr.mcap', 'livox_interfaces'),
    ],
)
def test_livox_messages(tmp_path, name, package):
    path, frames = tmp_path / name, [*FRAMES[:4], FRAMES[0][:0]]
    # The length of frame_id decides how the later fields are aligned.
    scans = [writers.livox_scan(path, package, TIMES[n], frames[n], 'ab' * n) for n in range(5)]
    writers.write_messages(path, scans)
    video = RecordingReader(channels=['reflectivity']).read(path).video
    assert_frames(video, frames)
    assert video.timestamps.tolist() == TIMES.tolist()
    writers.write_messages(path := tmp_path / f'cut_{name}', [(*scans[0][:3], scans[0][3][:-19])])
    with pytest.raises(FourdetError, match=f'cut_{name}.*truncated'):
        READER.read(path)


@pytest.mark.parametrize('name', ['a.bag', 'ros2'])
def test_the_older_point_cloud_message(tmp_path, name):
    path, frames = tmp_path / name, [FRAMES[0][:0], *FRAMES[1:]]
    clouds = [writers.old_cloud(path, *cloud) for cloud in zip(TIMES, frames, strict=True)]
    writers.write_messages(path, clouds)
    assert_frames(RecordingReader(channels=['intensity']).read(path).video, frames)
    writers.write_messages(path := tmp_path / f'cut_{name}', [(*clouds[1][:3], clouds[1][3][:-9])])
    with pytest.raises(FourdetError, match=f'cut_{name}.*truncated'):
        READER.read(path)


def test_a_bag_with_other_kinds_of_message(tmp_path):
    path = tmp_path / 'a.bag'
    writers.write_messages(path, [('/speed', 'std_msgs/msg/Float32', 1, bytes(4))])
    with pytest.raises(FourdetError, match='std_msgs/Float32'):
        READER.read(path)
    both = writers.old_cloud(path, 1, FRAMES[0]), writers.livox_scan(path, 'livox', 1, FRAMES[0])
    with pytest.raises(FourdetError, match='/cloud, /livox/lidar.*--topic'):
        READER.read(writers.write_messages(tmp_path / 'b.bag', both))


def write_part(path, frames, times):
    """One file of a ROS 2 bag, without the bag's metadata."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == '.mcap':
        return writers.write_clouds(path, frames, times)
    writers.write_clouds(bag := path.parent / 'bag', frames, times)
    (bag / 'bag.db3').rename(path)
    shutil.rmtree(bag)


@pytest.mark.parametrize('suffix', ['db3', 'mcap'])
@pytest.mark.parametrize(('stem', 'parts'), [('take', 1), ('rosbag2_2024_05', 1), ('renamed', 5)])
def test_a_bag_without_metadata(tmp_path, suffix, stem, parts):
    for part, places in enumerate(np.array_split(range(5), parts)):
        path = tmp_path / f'take/{stem}_{part * 4}.{suffix}'  # 12 must come after 8.
        write_part(path, [FRAMES[place] for place in places], TIMES[places])
    assert list(find_recordings(tmp_path, READER.source)) == [tmp_path / 'take']
    assert_frames(READER.read(tmp_path / 'take').video, XYZ)
    (tmp_path / 'take/metadata.yaml').touch()
    assert_frames(READER.read(tmp_path / 'take').video, XYZ)


def test_a_bag_without_metadata_whose_file_has_no_number(tmp_path):
    write_part(tmp_path / 'take_1/take_1.mcap', FRAMES, TIMES)
    write_part(tmp_path / 'wave/anna.db3', FRAMES, TIMES)
    assert [x.name for x in find_recordings(tmp_path, READER.source)] == ['take_1', 'anna.db3']
    assert_frames(READER.read(tmp_path / 'take_1').video, XYZ)


@pytest.mark.parametrize('pause', [0, 60])
def test_numbered_bags_are_separate_recordings(tmp_path, pause):
    for take in range(2):
        write_part(tmp_path / f'wave/wave_{take}.mcap', FRAMES, TIMES + take * pause)
    assert len(find_recordings(tmp_path, READER.source)) == 2


def test_an_mcap_file_that_was_never_closed(tmp_path):
    write_part(tmp_path / 'a/a_0.mcap', FRAMES[:2], TIMES[:2])
    with (tmp_path / 'a/a_1.mcap').open('wb') as stream:
        writer = writers.McapWriter(stream, chunk_size=1)
        writer.start('ros2')
        channel = writer.register_channel(
            '/points', 'cdr', writer.register_schema(write.CLOUD, '', b'')
        )
        for frame, time in zip(FRAMES[2:], TIMES[2:], strict=True):
            data = write.serialize_cloud(writers.STORES[False], frame, time, ros1=False)
            writer.add_message(channel, int(time * 1e9), bytes(data), 0)
        stream.truncate(stream.tell() - 60)
    with pytest.warns(UserWarning, match='a_1.mcap'):
        assert_frames(READER.read(tmp_path / 'a').video, XYZ[:4])


def test_messages_that_are_still_in_the_databases_log(tmp_path):
    write_part(tmp_path / 'live/a_0.db3', FRAMES[:1], TIMES[:1])
    database = sqlite3.connect(tmp_path / 'live/a_0.db3')
    database.execute('PRAGMA journal_mode=WAL')
    data = write.serialize_cloud(writers.STORES[False], FRAMES[1], TIMES[1], ros1=False)
    row = int(TIMES[1] * 1e9), bytes(data)
    database.execute('INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)', row)
    database.commit()
    folder = shutil.copytree(tmp_path / 'live', tmp_path / 'a')
    database.close()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert_frames(READER.read(folder).video, XYZ[:2])
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    for path in before:
        path.write_bytes(before[path][:99])
    with pytest.raises(FourdetError, match=f'{folder}.*damaged'):
        READER.read(folder)


def demo_packets(numbers=range(5), side_info=True):
    for number, frame in zip(numbers, FRAMES, strict=True):
        extra = {7: np.full((len(frame), 2), 125, '<i2').tobytes()} if side_info else {}
        yield ti_packet(number, {1: frame.tobytes(), 6: bytes(24), **extra}, len(frame))


@pytest.mark.parametrize('name', ['a.dat', 'pHistBytes_1.bin'])
@pytest.mark.parametrize('side_info', [True, False])
def test_a_radars_saved_stream(tmp_path, name, side_info):
    packets = list(demo_packets(range(70, 75), side_info))
    (path := tmp_path / name).write_bytes(packets[0][21:] + b''.join(packets) + ti_packet(75, {}))
    recording = RecordingReader(channels=['doppler']).read(path)
    assert_frames(recording.video, [*FRAMES, FRAMES[0][:0]])
    assert recording.numbers.tolist() == list(range(70, 76))
    assert ('snr' in next(READER.source.frames(path)).columns) == side_info


def test_a_radars_lost_packets_and_subframes(tmp_path):
    (path := tmp_path / 'a.dat').write_bytes(b''.join(demo_packets([1, 1, 2, 5, 6]))[:-50])
    with pytest.warns(UserWarning, match='a.dat.* 2 .* 1 '):
        video = READER.read(path).video
    assert_frames(video, [np.concatenate(XYZ[:2]), *XYZ[2:4]])
    assert video.timestamps.tolist() == [0.1, 0.2, 0.5]


@pytest.mark.parametrize(
    ('kind', 'data', 'snr'),
    [
        (1000, np.float32([4, np.pi / 6, -np.pi / 3, -0.5]).tobytes(), None),
        (
            1020,
            np.float32([np.pi / 300, np.pi / 60, 0.25, 0.0001, 0.5]).tobytes()
            + np.array((-100, 10, -2, 40_000, 30), 'i1,i1,<i2,<u2,<u2').tobytes(),
            15,
        ),
        (
            301,
            np.float32([0.001, 0.25, 0.1, 1, 0]).tobytes()
            + np.array((1000, 1732, -3464, -2, 200, 9), '<i2,<i2,<i2,<i2,u1,u1').tobytes(),
            20,
        ),
    ],
    ids=['spherical', 'people-tracking', 'low-power'],
)
def test_the_points_of_other_radar_firmware(tmp_path, kind, data, snr):
    (path := tmp_path / 'a.dat').write_bytes(ti_packet(1, {kind: data, 1011: b'\xff'}, 1))
    (point,) = RecordingReader(channels=['doppler', 'snr'][: 1 + bool(snr)]).read(path).video[0]
    np.testing.assert_allclose(point, [1, 1.732, -3.464, -0.5, snr or 0][: len(point)], atol=1e-3)


@pytest.mark.parametrize(
    ('data', 'cause'),
    [
        (b''.join(packet[:-33] for packet in demo_packets()), 'damaged'),
        (ti_packet(1, {1: bytes(16)}, 1, version=0x02010004), 'SDK 2'),
        (ti_packet(1, {1050: bytes(40)}, 3), '1050'),
        (b'\xff' * 999, 'TI'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_a_radar_stream_that_cannot_be_read(tmp_path, data, cause):
    (tmp_path / 'a.dat').write_bytes(data)
    with pytest.raises(FourdetError, match=f'a.dat.*{cause}'):
        READER.read(tmp_path / 'a.dat')


def test_an_organised_scan_whose_origin_is_on_the_floor():
    grid = scan()
    raised = np.where(grid.any(axis=2, keepdims=True), grid + [0, 0, 1.8], np.nan)
    assert len(READER.read(raised).video) == 1


@pytest.mark.parametrize('suffix', ['.dat', '.bin', '.raw'])
def test_numbered_radar_streams_are_separate_recordings(tmp_path, suffix):
    paths = [tmp_path / f'take{number}{suffix}' for number in range(3)]
    points = [{1: frame[:, :4].astype('<f4').tobytes()} for frame in FRAMES]
    for path in paths:
        path.write_bytes(b''.join(ti_packet(n, x, len(FRAMES[n])) for n, x in enumerate(points)))
    assert list(find_recordings(tmp_path, READER.source)) == paths
    assert_frames(READER.read(paths[0]).video, XYZ)
