"""The time and the memory that reading takes, on synthetic files: python readers.py FOLDER

Run it from a checkout, because it makes some files with the tests' writers. To measure only some
kinds of file, add their names after the folder.

Each reading runs in a process of its own, on Linux. Times are CPU seconds after the imports, and
memory is the growth of the peak resident size.
"""

import multiprocessing
import resource
import shutil
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fourdet.io import RecordingReader

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.io import writers

ROWS_A_FRAME, ROWS = 25, 500_000
CAMERA = (525, 525, 320, 240)
KINECT_LENS = [0.5, 0.5, 0.49, 0.49, 5.4, 3.5, 0.18, 5.72, 5.3, 0.95, 0, 0, 7e-5, -4e-5]


def measure(function, *arguments):
    """Seconds and MB of a call in a forked process."""
    context = multiprocessing.get_context('fork')
    results = context.SimpleQueue()

    def run():
        before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        function(*arguments)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        results.put((time.process_time() - began, grown / 1e3))

    (process := context.Process(target=run)).start()
    process.join()
    if process.exitcode:
        raise SystemExit('The reading failed.')
    return results.get()


def load_plainly(path):
    return np.loadtxt(path, delimiter=',', skiprows=1)


def tables(folder):
    reader, path = RecordingReader(channels=['doppler', 'intensity']), folder / 'table.csv'
    values = np.random.default_rng(0).normal(size=(ROWS, 5)).round(4)
    table = pd.DataFrame(values, columns=['x', 'y', 'z', 'doppler', 'intensity'])
    table.insert(0, 'frame', np.arange(ROWS) // ROWS_A_FRAME)
    header, rows = table.to_csv(index=False).split('\n', 1)
    for copies in (1, 10):
        with path.open('w') as stream:
            stream.writelines([f'{header}\n', *[rows] * copies])
        runs = [[*measure(reader.read, path), *measure(load_plainly, path)] for _ in range(3)]
        seconds, memory, plain, _ = np.median(runs, axis=0)
        print(
            f'{copies * ROWS:,} rows: {seconds:.2f} s, {seconds / plain:.2f} times np.loadtxt, '
            f'{memory:.0f} MB'
        )


def random_points(*shape):
    return np.random.default_rng(0).uniform(1, 9, shape).astype('f4')


def folder_of(suffix, write):
    """Return a writer of a folder that has the same frame many times."""

    def write_folder(folder, frames):
        write(first := folder / f'0{suffix}')
        for frame in range(1, frames):
            (folder / f'{frame}{suffix}').hardlink_to(first)
        return folder

    return write_folder


def depth_image():
    return writers.room(480, 640, 1)[0]


def write_image(path):
    cv2.imwrite(str(path), depth_image())


def write_ouster_table(path):
    beam, ring = np.divmod(np.arange(64 * 1024), 64)
    table = pd.DataFrame(random_points(len(beam), 3), columns=['X1 (m)', 'Y1 (m)', 'Z1 (m)'])
    table['TIMESTAMP (ns)'], table['ROW'], table['MEASUREMENT_ID'] = (
        10**12 + 97_656 * beam,
        ring,
        beam,
    )
    table.to_csv(path, index=False, float_format='%.4f')


def write_organised_scan(path):
    up, around = np.mgrid[-0.4:0.4:64j, 0:6.28:1024j]
    rays = np.dstack([np.cos(around), np.sin(around), up]).astype('f4')
    np.save(path, rays * random_points(64, 1024, 1))


def kinect_movie(folder, frames):
    depths = np.broadcast_to(writers.room(576, 640, 1).astype('>u2'), (frames, 576, 640))
    times = range(0, 33 * frames, 33)
    return writers.write_matroska(folder / 'a.mkv', {'DEPTH': depths}, times, KINECT_LENS)


def livox_bag(folder, frames):
    scan = writers.livox_scan(folder / 'a.bag', 'livox_ros_driver', 1, random_points(20_000, 4))
    return writers.write_messages(folder / 'a.bag', [scan] * frames)


def old_cloud_bag(folder, frames):
    cloud = writers.old_cloud(folder / 'a.bag', 1, random_points(1000, 4))
    return writers.write_messages(folder / 'a.bag', [cloud] * frames)


def bag_without_metadata(folder, frames):
    clouds = [random_points(20_000, 4)] * frames
    writers.write_clouds(folder / 'take', clouds, 1 + np.arange(frames) / 8)
    (folder / 'take/metadata.yaml').unlink()
    return (folder / 'take/take.db3').rename(folder / 'take/take_0.db3').parent


def radar_stream(folder, frames):
    items = {1: random_points(40, 4).tobytes(), 7: bytes(160), 2: bytes(512)}
    (folder / 'a.dat').write_bytes(b''.join(writers.ti_packet(n, items, 40) for n in range(frames)))
    return folder / 'a.dat'


def skeleton_table(folder, frames):
    headers = [f'joint{joint}_{axis}' for joint in range(25) for axis in 'xyz']
    np.savetxt(folder / 'a.csv', random_points(frames, 75), '%.4f', ',', header=','.join(headers))
    return folder / 'a.csv'


# For each kind of recording, its writer and its usual number of frames.
RECORDINGS = {
    'png': (folder_of('.png', write_image), 20),
    'pgm': (folder_of('.pgm', write_image), 20),
    'tiff': (folder_of('.tif', write_image), 20),
    'raw': (folder_of('.raw', lambda path: depth_image().tofile(path)), 20),
    'depth-csv': (folder_of('.csv', lambda path: np.savetxt(path, depth_image(), '%d', ',')), 5),
    'kinect': (kinect_movie, 20),
    'ouster-csv': (folder_of('.csv', write_ouster_table), 10),
    'organised': (folder_of('.npy', write_organised_scan), 30),
    'livox': (livox_bag, 100),
    'old-cloud': (old_cloud_bag, 100),
    'unfinished-bag': (bag_without_metadata, 100),
    'ti': (radar_stream, 1200),
    'skeletons': (skeleton_table, 6000),
}


def write_recording(name, folder, frames):
    return RECORDINGS[name][0](folder, frames)


def recordings(scratch, name):
    """Read a recording of the usual length, and one ten times as long."""
    _, usual = RECORDINGS[name]
    reader = RecordingReader(intrinsics=None if name == 'kinect' else CAMERA)
    for frames in (2, usual, 10 * usual):
        (folder := scratch / name).mkdir()
        # Memory that writing has freed would hide what reading takes, so write in another process.
        with multiprocessing.get_context('fork').Pool(1) as pool:
            path = pool.apply(write_recording, (name, folder, frames))
        if frames < usual:
            next(reader.source.frames(path))  # This imports the format's libraries.
        else:
            seconds, memory = measure(reader.read, path)
            print(f'{name}, {frames:,} frames: {seconds:.2f} s, {memory:.0f} MB', flush=True)
        shutil.rmtree(folder)


if __name__ == '__main__':
    (scratch := Path(sys.argv[1])).mkdir(parents=True)
    for name in sys.argv[2:] or [*RECORDINGS, 'tables']:
        if name == 'tables':
            tables(scratch)
        else:
            recordings(scratch, name)
