"""Random videos are written in each format, and must read back unchanged."""

import numpy as np
import pytest

from fourdet.io import RecordingReader, depth_to_points
from fourdet.io.sources import find_recordings
from tests import recordings as write
from tests.io import writers
from tests.recordings import CAMERA, assert_frames

READER = RecordingReader(channels=['intensity'], intrinsics=CAMERA)
SEEDS = range(3)


def random_video(seed):
    """Return frames with (0, 0, 0) placeholders, the same without them, and uneven Unix times."""
    rng = np.random.default_rng(seed)
    frames = []
    for size in rng.integers(6, 20, rng.integers(4, 9)):
        frame = np.c_[rng.normal(0, 2, (size, 3)) + [0, 20, 0], rng.integers(0, 999, size)]
        frame = (np.round(frame * 64) / 64).astype('f4')  # Exact in text, and in LAS's integers.
        frame[rng.choice(size, rng.integers(3), replace=False), :3] = 0
        frames.append(frame)
    times = 1.7e9 + np.cumsum(rng.integers(1, 3, len(frames))) / 8
    return frames, [frame[frame[:, :3].any(axis=1)] for frame in frames], times


def random_depths(seed):
    """Images with holes and saturated pixels, and their valid points."""
    rng = np.random.default_rng(seed)
    depths = rng.integers(300, 60_000, (rng.integers(2, 6), 20, 32)).astype('u2')
    valid = np.where(rng.random(depths.shape) < 0.5, depths, 0)
    depths = np.where(rng.random(depths.shape) < 0.5, valid, np.where(valid, valid, 65535))
    return depths.astype('u2'), [depth_to_points(depth, CAMERA) for depth in valid]


@pytest.mark.parametrize('kind', [*write.FRAME_WRITERS, 'a.las', 'a.laz'])
def test_a_file_for_each_frame(tmp_path, kind):
    for seed in SEEDS:
        frames, valid, _ = random_video(seed)
        (folder := tmp_path / str(seed)).mkdir()
        for number, frame in enumerate(frames):
            writer = write.FRAME_WRITERS.get(kind, writers.write_las)
            writer(folder / f'{number}.{kind.split(".")[1]}', frame)
        recording = READER.read(folder)
        assert_frames(recording.video, valid)
        assert recording.input_sizes.tolist() == list(map(len, frames))


@pytest.mark.parametrize('name', write.VIDEO_WRITERS)
def test_a_file_for_each_video(tmp_path, name):
    for seed in SEEDS:
        frames, valid, _ = random_video(seed)
        write.VIDEO_WRITERS[name](tmp_path / name, frames)
        assert_frames(READER.read(tmp_path / name).video, valid)


@pytest.mark.parametrize('name', writers.TIMED_WRITERS)
def test_formats_with_times(tmp_path, monkeypatch, name):
    monkeypatch.setattr('fourdet.io.reader._ROWS_AT_ONCE', 30)  # As in a long table.
    for seed in SEEDS:
        frames, valid, times = random_video(seed)
        writers.TIMED_WRITERS[name](path := tmp_path / f'{seed}{name}', frames, times)
        recording = READER.read(path)
        assert_frames(recording.video, valid)
        np.testing.assert_allclose(recording.video.timestamps, times, rtol=0, atol=1e-6)
        rows = [np.flatnonzero(frame[:, :3].any(axis=1)) for frame in frames]
        assert recording.input_rows.tolist() == np.concatenate(rows).tolist()
        assert recording.input_sizes.tolist() == list(map(len, frames))
    assert len(find_recordings(tmp_path, READER.source)) == len(SEEDS)


@pytest.mark.parametrize('name', [*write.DEPTH_WRITERS, 'a.avi', 'a.mkv'])
def test_depth_videos(tmp_path, name):
    for seed in SEEDS:
        depths, points = random_depths(seed)
        write.DEPTH_WRITERS.get(name, writers.write_movie)(tmp_path / f'{seed}{name}', depths)
        video = RecordingReader(intrinsics=CAMERA, fps=8).read(tmp_path / f'{seed}{name}').video
        assert_frames(video, points)
        assert video.timestamps.tolist() == [n / 8 for n in range(len(depths))]


@pytest.mark.parametrize('name', writers.TIMED_DEPTH_WRITERS)
def test_bags_of_depth_images_bring_their_camera(tmp_path, name):
    for seed in SEEDS:
        depths, points = random_depths(seed)
        times = 5 + np.arange(len(depths)) / 4
        writers.TIMED_DEPTH_WRITERS[name](tmp_path / f'{seed}{name}', depths, times)
        video = RecordingReader().read(tmp_path / f'{seed}{name}').video
        assert_frames(video, points)
        assert video.timestamps.tolist() == times.tolist()


@pytest.mark.parametrize('seed', SEEDS)
@pytest.mark.parametrize('kind', ['points', 'map', 'depths'])
def test_a_file_its_array_and_its_stream_agree(tmp_path, kind, seed):
    reader = RecordingReader(intrinsics=CAMERA, max_points=9, scale=0.5)
    if kind == 'depths':
        frames = random_depths(seed)[0]
        write.write_depth_folder(path := tmp_path / 'depth', frames)
    else:
        frames = [frame.astype('f8') for frame in random_video(seed)[0]]
        for frame in frames if kind == 'map' else ():
            frame[frame[:, 1] != 0, 0] += 5e6
        frames[1][2, 0] = np.inf
        (path := tmp_path / 'a.csv').write_text(write.table_text(frames))
    streamed = write.streamed(reader, frames)
    assert max(map(len, streamed)) == 9
    assert_frames(reader.read(path).video, streamed)
    assert_frames(reader.read(frames).video, streamed)
