import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourdet import transforms
from fourdet.errors import FourdetError
from fourdet.io import Video

RNG = np.random.default_rng(0)


def apply(step, seed=0, **results):
    return step({'rng': np.random.default_rng(seed), **results})


def test_windows():
    sampler = transforms.WindowFrames(3, stride=2, step=3)
    assert [sampler.count_clips(length) for length in (2, 5, 7, 8)] == [1, 1, 2, 2]
    assert sampler.choose(7, 1, RNG).tolist() == [2, 4, 6]  # No frames are left at the end.
    assert transforms.WindowFrames(3, stride=2, step=3, cover=False).count_clips(7) == 1
    assert sampler.choose(8, 1, RNG).tolist() == [3, 5, 7]
    assert sampler.choose(3, 0, RNG).tolist() == [0, 1, 2]
    assert transforms.WindowFrames(3, short_videos='drop').count_clips(2) == 0


def test_spread():
    sampler = transforms.SpreadFrames(4, num_clips=2)
    assert sampler.choose(16, 0, RNG).tolist() == [1, 5, 9, 13]
    assert sampler.choose(16, 1, RNG).tolist() == [3, 7, 11, 15]
    assert sampler.choose(2, 1, RNG).tolist() == [0, 0, 1, 1]
    trimmed = np.array(
        [transforms.SpreadFrames(50, trim=0.2).choose(100, 0, RNG) for _ in range(99)]
    )
    assert trimmed[:, 0].min() < 5 < 15 < trimmed[:, 0].max() <= 20
    assert trimmed.max() < 100


def test_warp_varies_the_pace_and_keeps_the_order_and_span():
    sampler = transforms.SpreadFrames(400, warp=2)
    chosen = np.array([sampler.choose(40_000, 0, RNG) for _ in range(200)])
    steps = np.diff(chosen)
    assert steps.min() > 0 and chosen[:, 0].max() < 200 and 39_800 < chosen[:, -1].min() < 40_000
    assert 3 < (steps.max(axis=1) / steps.min(axis=1)).max() < 4.1


def waving(length, moves, scale=1.0):
    """A still ball with a small hand, which moves sideways only during the frames ``moves``."""
    rng, frames = np.random.default_rng(0), []
    for reach in np.interp(np.arange(length), moves, [1, 3]):
        body, hand = rng.normal(size=(1900, 3)), rng.normal([reach, 0, 0], 0.02, (100, 3))
        body /= np.linalg.norm(body, axis=1, keepdims=True)
        frames.append(scale * np.concatenate([body, hand]).astype(np.float32))
    return frames


def followed(frames, **settings):
    step = transforms.SpreadFrames(20, **{'follow_motion': 0.8, **settings})
    return apply(step, video=Video.from_frames(frames, fps=15), clip_index=0).frame_indices


@pytest.mark.parametrize('length', [60, 600])
def test_following_motion_spends_fewer_frames_on_pauses(length):
    start, stop = 0.7 * length, 0.8 * length
    frames = waving(length, [start, stop])
    evenly, following = followed(frames, follow_motion=0), followed(frames)
    assert ((evenly >= start) & (evenly <= stop)).sum() == 2
    assert ((following >= start) & (following <= stop)).sum() >= 5
    assert (np.diff(following) >= 0).all() and following[0] < length / 10
    assert following.tolist() == followed(waving(length, [start, stop], scale=1024)).tolist()


@pytest.mark.parametrize('sizes', [[9], [0, 9, 0], [9] * 40, [9, 0, 0, 9] * 10])
def test_without_motion_to_follow_the_frames_are_evenly_spaced(sizes):
    frames = [np.ones((size, 3), np.float32) for size in sizes]
    assert followed(frames).tolist() == followed(frames, follow_motion=0).tolist()


def test_temporal_stride_keeps_true_times():
    out = apply(transforms.TemporalStride(2), frames=list('abcde'), timestamps=np.arange(5) / 10)
    assert out['frames'] == ['a', 'c', 'e']
    assert out['timestamps'].tolist() == [0, 0.2, 0.4]


def test_point_sampling():
    rows = np.arange(100.0)[:, None].repeat(4, axis=1)
    out = apply(transforms.SamplePoints(10), frames=[rows, rows[:4], rows[:0]])
    many, few, empty = out['points'][..., 0].astype(int)
    assert len(set(many)) == 10 and many.tolist() != sorted(many)
    assert sorted(np.bincount(few)) == sorted(np.bincount(empty)) == [2, 2, 3, 3]
    assert np.array_equal(out['features'][..., 0], out['points'][..., 0])


def test_normalising_keeps_motion():
    points = np.array([[[10, 0, 0]], [[14, 0, 0]]], np.float32)
    assert apply(transforms.NormalizePoints(), points=points)['points'][:, 0, 0].tolist() == [-1, 1]
    uncentred = apply(transforms.NormalizePoints(2, center=False), points=points)
    assert uncentred['points'][:, 0, 0].tolist() == [5, 7]


def draws(step):
    """``[draws, 3]`` images of the point (1, 1, 1), which every frame must share."""
    points = np.ones((2, 1, 3), np.float32)
    moved = np.array([apply(step, seed, points=points)['points'] for seed in range(200)])
    assert moved.dtype == np.float32 and np.array_equal(moved[:, 0], moved[:, 1])
    return moved[:, 0, 0]


def test_random_scale():
    per_axis = draws(transforms.RandomScale(0.5, 2))
    assert (per_axis.min(), per_axis.max()) == pytest.approx((0.5, 2), abs=0.03)
    assert np.ptp(per_axis, axis=1).all()
    assert not np.ptp(draws(transforms.RandomScale(per_axis=False)), axis=1).any()


def test_random_rotate():
    x, y, z = draws(transforms.RandomRotate([0, 30, 0])).T
    assert y == pytest.approx(1) and np.hypot(x, z) == pytest.approx(2**0.5)
    assert np.abs(np.degrees(np.arctan2(x, z)) - 45).max() == pytest.approx(30, abs=1)


def test_random_shear():
    axes = np.eye(3, dtype=np.float32)[None]
    step = transforms.RandomShear(0.2)
    slants = np.array([apply(step, seed, points=axes)['points'][0] for seed in range(200)]) - axes
    assert slants.max(axis=0) == pytest.approx(0.2 * (1 - axes[0]), abs=0.01)
    assert slants.min(axis=0) == pytest.approx(-0.2 * (1 - axes[0]), abs=0.01)


def test_random_bend_moves_by_its_distance_and_neighbours_together():
    points = np.tile(np.float32([[0, 0, 0], [0.1, 0, 0], [50, 0, 0]]), (11, 1, 1))
    step = transforms.RandomBend(distance=0.3, extent=2)
    shifts = np.array([apply(step, seed, points=points)['points'] for seed in range(999)]) - points
    assert shifts.dtype == np.float32
    assert shifts.std(axis=0) == pytest.approx(0.3, rel=0.1)
    here, near, far = shifts[:, 0].swapaxes(0, 1)
    assert (near - here).std() == pytest.approx(0.3 * 0.1 / 2, rel=0.1)
    assert (far - here).std() == pytest.approx(0.3 * 2**0.5, rel=0.1)
    assert np.diff(shifts, axis=1).std() == pytest.approx(0.3 * step.drift / 10, rel=0.1)


def test_random_bend_without_drift_bends_all_frames_alike():
    assert draws(transforms.RandomBend(0.3, 2, drift=0)).std() > 0.2
    with pytest.raises(FourdetError, match='extent'):
        transforms.RandomBend(0.3, 0)


def test_random_shift():
    reach = np.abs(draws(transforms.RandomShift([0.5, 0, 2])) - 1).max(axis=0)
    assert reach == pytest.approx([0.5, 0, 2], abs=0.05)


def test_random_speed():
    unix = 1.56e9 + np.array([0, 1, 3])
    step = transforms.RandomSpeed(2)
    times = np.array([apply(step, seed, timestamps=unix)['timestamps'] for seed in range(200)])
    assert times == pytest.approx(times[:, 1:2] * [0, 1, 3])
    assert (times[:, 1].min(), times[:, 1].max()) == pytest.approx((0.5, 2), rel=0.03)


def test_rotation_draws_and_turns_as_numpy_and_scipy_do():
    degrees, points = np.array([10, 170, 0]), np.eye(3, dtype=np.float32)[None]
    for seed in range(50):
        angles = np.random.default_rng(seed).uniform(-degrees, degrees)
        expected = Rotation.from_euler('xyz', angles, degrees=True).as_matrix().T
        turned = apply(transforms.RandomRotate(degrees), seed, points=points)['points'][0]
        np.testing.assert_array_equal(turned, expected.astype(np.float32))


def test_sampling_does_not_line_up_with_the_beams_of_a_lidar():
    beams = (np.arange(16 * 256) % 16)[:, None].repeat(3, 1)
    points = apply(transforms.SamplePoints(256), frames=[beams])['points']
    assert set(points.flat) == set(range(16))


@pytest.mark.parametrize(('jitter', 'gaps'), [(False, {2, 3}), (True, {1, 2, 3, 4})])
def test_systematic_sampling_is_even_fair_and_shuffled(jitter, gaps):
    step = transforms.SamplePoints(8, jitter=jitter)
    frames = [np.arange(size)[:, None].repeat(3, 1) for size in (20, 3, 0)]
    draws = np.array([apply(step, s, frames=frames)['points'][..., 0] for s in range(400)], int)
    assert set(np.diff(np.sort(draws[:, 0])).flat) == gaps
    assert np.ptp(np.bincount(draws[:, 0].flat, minlength=20)) < 60  # Each has about 160.
    assert set(draws[:, 0, 0]) == set(range(20))
    for short in draws[:, 1:].reshape(-1, 8):
        assert sorted(np.bincount(short)) == [2, 3, 3]
    assert not apply(step, frames=frames[2:])['points'].any()


def standing_subject():
    """``[4, 400, 3]`` metres from a camera."""
    return (np.random.default_rng(0).normal(size=(4, 400, 3)) * [0.15, 0.45, 0.08] + 3).astype('f4')


def normalized_subject(points):
    return apply(transforms.NormalizeSubject(), points=points.copy())['points']


def test_a_normalized_subject_has_no_unit_and_no_place():
    metres = standing_subject()
    expected = normalized_subject(metres)
    assert np.median(np.linalg.norm(expected, axis=2)) == pytest.approx(1, abs=0.02)
    assert normalized_subject(1000 * metres - 700) == pytest.approx(expected, abs=1e-4)
    assert not normalized_subject(np.ones_like(metres)).any()


def test_strays_and_travel_hardly_change_a_subjects_size():
    clean = standing_subject()
    strays, walking = clean.copy(), clean + np.arange(4, dtype='f4')[:, None, None]
    strays[:, :12] += 50
    expected = normalized_subject(clean)
    assert normalized_subject(strays)[:, 12:] == pytest.approx(expected[:, 12:], rel=0.08, abs=0.1)
    walked = normalized_subject(walking)
    assert walked.std(axis=1) == pytest.approx(expected.std(axis=1), rel=1e-3)
    assert (np.diff(walked.mean(axis=1), axis=0) > 2).all()  # The motion is preserved.
