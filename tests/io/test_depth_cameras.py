"""Depth images as cameras and their tools save them, and the calibration that comes with them."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fourdet.errors import FourdetError
from fourdet.io import Intrinsics, RecordingReader, depth_to_points
from fourdet.io.sources import find_recordings
from tests.io import writers
from tests.io.writers import files_left_out, room

pytestmark = pytest.mark.filterwarnings('error::UserWarning')
CAMERA = Intrinsics(55, 56, 31, 25)
# cx, cy, fx, fy, k1 to k6, the centre of distortion, p2 and p1, of the size that a Kinect's are.
KINECT = [0.505, 0.503, 0.49, 0.491, 5.4, 3.5, 0.18, 5.72, 5.3, 0.95, 0, 0, 7e-4, -4e-4]


def read(path, **settings):
    return RecordingReader(**{'intrinsics': CAMERA, **settings}).read(path).video


def assert_depths(video, depths, camera=CAMERA):
    assert len(video) == len(depths)
    for frame, depth in zip(video, depths, strict=True):
        np.testing.assert_allclose(frame, depth_to_points(depth, camera), rtol=1e-5, atol=1e-6)


def pgm(header, dtype):
    return lambda path, depth: path.write_bytes(header + depth.astype(dtype).tobytes())


IN_MILLIMETRES = {
    'commas.csv': lambda path, depth: np.savetxt(path, depth, '%d', ','),
    'trailing.csv': lambda path, depth: np.savetxt(path, depth, '%d', ',', ',\r\n'),
    'spaces.txt': lambda path, depth: np.savetxt(path, depth, '%5d'),
    'spaces.dat': lambda path, depth: np.savetxt(path, depth, '%d'),
    'tabs.tsv': lambda path, depth: np.savetxt(path, depth, '%d', '\t'),
    'pandas.csv': lambda path, depth: pd.DataFrame(depth).to_csv(path),
    'unindexed.csv': lambda path, depth: pd.DataFrame(depth).to_csv(path, index=False),
    'matlab.csv': lambda path, x: pd.DataFrame(x).add_prefix('Var').to_csv(path, index=False),
    'little.raw': lambda path, depth: depth.tofile(path),
    'big.raw': lambda path, depth: depth.astype('>u2').tofile(path),
    'little.bin': lambda path, depth: depth.tofile(path),
    'wide.bin': lambda path, depth: depth.astype('u4').tofile(path),
    'floats.bin': lambda path, depth: depth.astype('f4').tofile(path),
    'standard.pgm': pgm(b'P5 64 48 65535\n', '>u2'),
    'comment.pgm': pgm(b'P5\n# A camera 2\n64 48\n4095\n', '>u2'),
    'windows.pgm': pgm(b'P5\r\n64 48\r\n65535\r\n', '>u2'),
    'little.pgm': pgm(b'P5\n64 48\n65535\n', '<u2'),
    'text.pgm': lambda path, x: np.savetxt(path, x, '%d', header='P2 64 48 9000', comments=''),
    'lzw.tif': lambda path, depth: cv2.imwrite(str(path), depth),
    'big.tiff': lambda path, depth: Image.fromarray(depth.astype('>u2')).save(path),
}
IN_METRES = {
    'commas.csv': lambda path, depth: np.savetxt(path, depth, '%g', ','),
    'german.csv': lambda path, depth: pd.DataFrame(depth).to_csv(
        path, sep=';', decimal=',', header=False, index=False
    ),
    'blanks.csv': lambda path, depth: pd.DataFrame(np.where(depth, depth, np.nan)).to_csv(
        path, header=False, index=False
    ),
    'nan.txt': lambda path, depth: np.savetxt(path, np.where(depth, depth, np.nan)),
    'floats.bin': lambda path, depth: depth.astype('f4').tofile(path),
    'nan.bin': lambda path, depth: np.where(depth, depth, np.nan).astype('f4').tofile(path),
    'doubles.bin': lambda path, depth: depth.tofile(path),
    'widened.bin': lambda path, depth: depth.astype('f4').astype('f8').tofile(path),
    'big.raw': lambda path, depth: depth.astype('>f4').tofile(path),
    'floats.tif': lambda path, depth: cv2.imwrite(str(path), depth.astype('f4')),
    'floats.pfm': lambda path, depth: cv2.imwrite(str(path), depth.astype('f4')),
}


@pytest.mark.parametrize(
    ('kind', 'in_metres'), [*((k, False) for k in IN_MILLIMETRES), *((k, True) for k in IN_METRES)]
)
def test_a_folder_of_depth_images(tmp_path, kind, in_metres):
    depths = room(frames=2) / 1000 if in_metres else room(frames=2)
    for number, depth in enumerate(depths):
        (IN_METRES if in_metres else IN_MILLIMETRES)[kind](tmp_path / f'{number}_{kind}', depth)
    assert_depths(read(tmp_path), depths)
    with pytest.raises(FourdetError, match=f'0_{kind}.*--intrinsics'):
        read(tmp_path, intrinsics=None)


@pytest.mark.parametrize('kind', [k for k in IN_MILLIMETRES if k[-3:] not in ('csv', 'tsv')][2:])
@pytest.mark.parametrize('lost', [301, 256])
@pytest.mark.filterwarnings('ignore:(?i).*(corrupt|truncated)')
def test_a_truncated_depth_image(tmp_path, kind, lost):
    for number, depth in enumerate(room(frames=2)):
        IN_MILLIMETRES[kind](path := tmp_path / f'{number}_{kind}', depth)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(FourdetError, match=f'1_{kind}.*truncated'):
        read(tmp_path)


@pytest.mark.parametrize('start', [1.7e12, 5000.5])
@pytest.mark.parametrize('kind', ['commas.csv', 'floats.bin'])
def test_what_realsenses_converter_writes(tmp_path, kind, start):
    (folder := tmp_path / 'take').mkdir()
    for number, depth in enumerate(depths := room() / 1000):
        stamp = f'{start + number * 62.5:.14f}'
        IN_METRES[kind](folder / f'd435_Depth_{stamp}{kind[-4:]}', depth)
        (folder / f'd435_Depth_metadata_{stamp}.txt').write_text('Stream: Depth\nGain Level: 16\n')
    (folder / 'd435_101500_imu_pose.csv').write_text('Stream Type,F#\nGyro,1\n')
    assert_depths(video := read(folder), depths)
    np.testing.assert_allclose(np.diff(video.timestamps), 0.0625, atol=1e-6)
    assert list(find_recordings(tmp_path, RecordingReader(intrinsics=CAMERA).source)) == [folder]


def test_what_realsenses_viewer_writes(tmp_path):
    for number, depth in enumerate(depths := room()):
        depth.tofile(tmp_path / f's{number}_Depth.raw')
        np.zeros((48, 64, 3), 'u1').tofile(tmp_path / f's{number}_Color.raw')
        (tmp_path / f's{number}_Depth_metadata.csv').write_text(
            f'Frame Info: \nType,Depth\nTimestamp (ms),{900 + 250 * number}.00\nResolution x,64\n'
            'Resolution y,48\n\nIntrinsic:,\nFx,55.0\nFy,56.0\nPPx,31.0\nPPy,25.0\n'
        )
    assert_depths(video := read(tmp_path, intrinsics=None), depths)
    np.testing.assert_allclose(video.timestamps, [0.9, 1.15, 1.4])
    found = find_recordings(tmp_path, RecordingReader().source)
    assert [(x.files, x.example) for x in files_left_out(tmp_path, found)] == [(3, 's0_Color.raw')]


@pytest.mark.parametrize(
    ('height', 'width', 'cx', 'cy'),
    [(144, 160, 80, 84), (106, 128, 64, 51), (120, 212, 107, 59), (64, 48, 24, 32)],
)
@pytest.mark.parametrize('scene', ['room', 'flat', 'noise'])
def test_the_size_of_raw_depths_is_found(tmp_path, scene, height, width, cx, cy):
    depth = room(height, width, 1)[0] / np.float32(1000)
    if scene != 'room':  # The pixels say nothing of the width, so the principal point decides.
        cx, cy, spread = width / 2, height / 2, float(scene == 'noise')
        depth = np.random.default_rng(0).uniform(2 - spread, 2, depth.shape).astype('f4')
    depth.tofile(tmp_path / 'a.bin')
    camera = Intrinsics(99, 99, cx, cy)
    assert_depths(read(tmp_path / 'a.bin', intrinsics=camera), [depth], camera)


@pytest.mark.parametrize(('dtype', 'background'), [('u2', 0), ('f4', 0), ('f4', np.nan)])
def test_raw_depths_of_a_small_masked_subject(tmp_path, dtype, background):
    depth, camera = np.full((240, 320), background, dtype), Intrinsics(300, 300, 160, 120)
    depth[170:218, 30:94] = room()[0]
    depth.tofile(tmp_path / 'a.bin')
    assert_depths(read(tmp_path / 'a.bin', intrinsics=camera), [depth], camera)


def test_raw_depths_with_intrinsics_of_another_size(tmp_path):
    for name in ('a.raw', 'a_64x48.raw'):
        room()[0].tofile(tmp_path / name)
    with pytest.raises(FourdetError, match='a.raw.*--intrinsics'):
        read(tmp_path / 'a.raw', intrinsics=(525, 525, 320, 240))
    with pytest.warns(UserWarning, match='64 x 48'):
        assert len(read(tmp_path / 'a_64x48.raw', intrinsics=(525, 525, 320, 240))) == 1


def test_points_stay_points_for_a_reader_with_intrinsics(tmp_path):
    points = np.random.default_rng(0).normal(0, 1, (768, 4)).astype('f4')
    points.tofile(tmp_path / 'a.bin')
    np.savetxt(tmp_path / 'a.csv', points, delimiter=',')
    for name in ('a.bin', 'a.csv'):
        assert np.array_equal(read(tmp_path / name).points, points[:, :3])


def test_a_small_sensors_depths_as_text(tmp_path):
    np.savetxt(tmp_path / 'a.txt', depths := room(8, 8)[0], '%d')
    camera = Intrinsics(9, 9, 3.5, 3.5)
    assert_depths(read(tmp_path / 'a.txt', intrinsics=camera), [depths], camera)


def test_a_tiff_with_a_page_per_frame(tmp_path):
    cv2.imwritemulti(str(path := tmp_path / 'a.tif'), list(room()))
    cv2.imwrite(str(tmp_path / 'photo.tif'), np.zeros((4, 4, 3), 'u1'))
    assert_depths(read(path), room())
    assert list(find_recordings(tmp_path, RecordingReader(intrinsics=CAMERA).source)) == [path]
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(FourdetError, match='a.tif.*truncated'):
        read(path)


@pytest.mark.parametrize('centre', [(96, 72), (63, 47), (16, 12), (42.4, 24), (0.5, 0.5), (24, 33)])
def test_intrinsics_of_another_resolution(centre):
    with pytest.warns(UserWarning, match='principal point.*64 x 48'):
        read(list(room()), intrinsics=(50, 50, *centre))


@pytest.mark.parametrize(
    'titles', [('COLOR', 'DEPTH', 'IR'), ('IR', 'DEPTH'), ('DEPTH', 'IR'), ('COLOR', '')]
)
@pytest.mark.parametrize('dtype', ['>u2', '<u2'])
def test_the_depth_track_of_a_movie(tmp_path, titles, dtype):
    images = {'COLOR': np.ones((3, 20, 30), 'u1'), 'IR': (room() // 9).astype(dtype)}
    tracks = {title: images.get(title, room().astype(dtype)) for title in titles}
    path = writers.write_matroska(tmp_path / 'a.mkv', tracks, [200, 400, 1000])
    assert_depths(video := read(path), room())
    assert video.timestamps.tolist() == [0.2, 0.4, 1]
    assert list(find_recordings(tmp_path, RecordingReader().source)) == [path]
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(FourdetError, match='a.mkv.*truncated'):
        read(path)


def test_a_movie_with_no_depth_track_or_with_two(tmp_path):
    path = writers.write_matroska(tmp_path / 'a.mkv', {'IR': room()}, [0])
    with pytest.raises(FourdetError, match='a.mkv.*IR'):
        read(path)
    writers.write_matroska(path, {'depth 1': room() // 2, 'depth 2': room()}, [0])
    with pytest.raises(FourdetError, match='--key'):
        read(path)
    assert_depths(read(path, key='depth 2'), room()[:1])


def assert_seen_at_own_pixels(points, depth, camera, distortion, project=cv2.projectPoints):
    """OpenCV's model of the lens must send each point back to the pixel that it came from."""
    fx, fy, cx, cy = camera
    lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array(distortion, float)
    pixels = project(points[::37, None].astype('f8'), np.zeros(3), np.zeros(3), *lens)[0][:, 0]
    np.testing.assert_allclose(pixels, np.argwhere(depth)[::37, ::-1], atol=0.02)


@pytest.mark.parametrize(
    ('height', 'width', 'side', 'left', 'top'),
    [(288, 320, 512, 96, 90), (576, 640, 1024, 192, 180), (512, 512, 512, 0, 0)],
)
def test_a_kinects_own_calibration(tmp_path, height, width, side, left, top):
    depths = room(height, width, 1)
    rows, columns = np.ogrid[:height, :width]
    depths *= np.hypot(rows - height / 2, columns - width / 2) < side / 2  # Its view is round.
    path = writers.write_matroska(tmp_path / 'a.mkv', {'DEPTH': depths.astype('>u2')}, [0], KINECT)
    points = read(path, intrinsics=None, unit='m').points
    np.testing.assert_allclose(points[:, 2], depths[depths > 0] / 1000, rtol=1e-6)
    cx, cy, fx, fy = np.multiply(KINECT[:4], side) - [left + 0.5, top + 0.5, 0, 0]
    distortion = [KINECT[place] for place in (4, 5, 13, 12, 6, 7, 8, 9)]
    assert_seen_at_own_pixels(points, depths[0], (fx, fy, cx, cy), distortion)


def depth_bag(path, topic='/depth/image_raw', shape=(48, 64), **info):
    calibration = writers.camera_info(
        path, '/depth/camera_info', shape, **{'camera': CAMERA} | info
    )
    return writers.write_messages(path, [calibration, writers.image(path, topic, 1, room()[0])])


@pytest.mark.parametrize(
    ('name', 'model', 'distortion'),
    [
        ('a.bag', 'plumb_bob', [-0.2, 0.08, 0.003, -0.002, 0.01]),
        ('a.bag', 'Brown Conrady', [0.1, -0.05, 0, 0, 0]),
        ('a.mcap', 'rational_polynomial', [5.4, 3.5, 1e-3, 1e-3, 0.18, 5.72, 5.3, 0.95]),
        ('a.mcap', 'equidistant', [0.03, -0.01, 0.002, 0.001]),
    ],
)
def test_a_bags_lens_distortion(tmp_path, name, model, distortion):
    path = depth_bag(tmp_path / name, model=model, distortion=distortion, rectified=(9, 9, 9, 9))
    project = cv2.fisheye.projectPoints if model == 'equidistant' else cv2.projectPoints
    for given in (None, CAMERA):
        points = read(path, intrinsics=given).points
        assert_seen_at_own_pixels(points, room()[0], CAMERA, distortion, project)


@pytest.mark.parametrize('rectified', [(50, 51, 32, 23), (0, 0, 0, 0)])
def test_rectified_images_have_no_distortion(tmp_path, rectified):
    lens = {'model': 'plumb_bob', 'distortion': [0.2, 0, 0, 0, 0], 'rectified': rectified}
    path = depth_bag(tmp_path / 'a.bag', '/depth/image_rect_raw', **lens)
    camera = Intrinsics(*rectified) if any(rectified) else CAMERA
    assert_depths(read(path, intrinsics=None), room()[:1], camera)


def test_binned_images_and_an_unknown_lens(tmp_path):
    unbinned = Intrinsics(*(2 * x for x in CAMERA))
    path = depth_bag(tmp_path / 'a.bag', shape=(96, 128), camera=unbinned, binning=2)
    assert_depths(read(path, intrinsics=None), room()[:1])
    with pytest.warns(UserWarning, match='b.bag.*ftheta'):
        read(depth_bag(tmp_path / 'b.bag', model='Ftheta', distortion=[0.9]))


@pytest.mark.parametrize(
    ('appended', 'option', 'millimetres'),
    [(0.00025, None, 0.25), (0.0001, 0.001, 0.1), (0, None, 1), (None, 0.00025, 0.25)],
)
def test_a_realsense_bags_depth_unit(tmp_path, appended, option, millimetres):
    path, sensor = tmp_path / 'a.bag', '/device_0/sensor_0'
    *about, data = writers.image(path, f'{sensor}/Depth_0/image/data', 1, room()[0], 'mono16')
    messages = [(*about, data + (b'' if appended is None else np.float32(appended).tobytes()))]
    if option:
        topic, value = f'{sensor}/option/Depth Units/value', np.float32(option).tobytes()
        messages.append((topic, 'std_msgs/msg/Float32', 1, value))
    writers.write_messages(path, messages)
    assert_depths(read(path, unit='m'), room()[:1] * millimetres / 1000)


@pytest.mark.parametrize('header', [[64, 48], [7, 48, 64], [64, 48, 4, 0]])
@pytest.mark.parametrize('dtype', ['u2', 'f4'])
def test_raw_depths_under_a_header_with_their_size(tmp_path, header, dtype):
    depths = room(frames=1)
    data = np.array(header, '<u4').tobytes() + depths[0].astype(dtype).tobytes()
    (tmp_path / '0.bin').write_bytes(data)
    assert_depths(read(tmp_path), depths)


@pytest.mark.parametrize(
    ('name', 'save', 'camera', 'cause'),
    [
        ('0.bin', lambda path, x: (x / 1000).astype('f2').tofile(path), None, 'float16'),
        ('0.txt', lambda path, x: np.savetxt(path, x[-8:, 20:28]), None, '--intrinsics'),
        ('0.txt', lambda path, x: np.savetxt(path, x.reshape(1, -1)), CAMERA, '3,072'),
    ],
)
def test_depths_that_could_pass_for_something_else(tmp_path, name, save, camera, cause):
    save(tmp_path / name, room(frames=1)[0])
    with pytest.raises(FourdetError, match=f'{name}.*{cause}'):
        read(tmp_path / name, intrinsics=camera)
