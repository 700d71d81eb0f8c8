import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import FrameCache, Intrinsics, Video, depth_to_points, read_npz_frames
from tests.helpers import Marker


def test_depth_to_points():
    depth = np.array([[0, 0, 560], [280, 0, 0]], np.uint16)
    points = depth_to_points(depth, Intrinsics(280, 140, 1.5, 1))
    assert points.tolist() == [[1, -4, 560], [-1.5, 0, 280]]


def test_video_drops_points_that_are_not_finite():
    video = Video.from_frames([[[1, 2, 3], [np.nan, 0, 0]], np.empty((0, 3)), [[4, 5, 6]]], fps=2)
    assert [frame.tolist() for frame in video] == [[[1, 2, 3]], [], [[4, 5, 6]]]
    assert video.timestamps.tolist() == [0, 0.5, 1]


def test_npz_runs_no_code(tmp_path):
    np.savez(tmp_path / 'a.npz', data=np.array([Marker(tmp_path / 'ran')], object))
    with pytest.raises(ValueError, match='pickled'):
        read_npz_frames(tmp_path / 'a.npz', 'data')
    assert not (tmp_path / 'ran').exists()


def test_npz_of_equal_frames(tmp_path):
    np.savez(tmp_path / 'a.npz', data=np.ones((2, 5, 3)))
    assert np.array_equal(read_npz_frames(tmp_path / 'a.npz', 'data'), np.ones((2, 5, 3)))


def test_cache_maps_what_it_stored(tmp_path):
    cache = FrameCache('set', tmp_path)
    video = Video.from_frames([np.ones((2, 4)), np.zeros((3, 4))], timestamps=1.56e9 + np.arange(2))
    assert 'key' not in cache
    cache['key'] = video
    assert isinstance(cache['key'].points.base, np.memmap)
    for field in ('points', 'ends', 'timestamps'):
        assert np.array_equal(getattr(cache['key'], field), getattr(video, field))

    cache['other'] = video
    (cache.folder / 'other.points.npy').write_bytes(b'')
    with pytest.raises(FourdetError, match='other.*damaged'):
        cache['other']


def test_cache_that_cannot_be_written(tmp_path):
    (tmp_path / 'file').touch()
    with pytest.raises(FourdetError, match='FOURDET_CACHE'):
        FrameCache('set', tmp_path / 'file')['key'] = Video.from_frames([np.ones((1, 3))], fps=1)
