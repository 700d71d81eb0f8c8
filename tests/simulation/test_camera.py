"""The camera's geometry and each of its faults, on a ball whose true surface is known."""

import numpy as np
import pytest

from fourdet.simulation import Camera

RADIUS, MIDDLE = 0.3, np.array([0, 1.0, 0])


def see(middles=(MIDDLE,), radius=RADIUS, **settings):
    """The ``[n, 3]`` points of balls at these places in the room."""
    ends = np.array(middles)[None, :, None].repeat(2, axis=2)
    camera, radii = Camera(**{'pixel': 0.01, **settings}), np.full((len(middles), 2), radius)
    return camera.record(ends, radii, np.random.default_rng(0))[0]


def from_axis(points):
    """How far each point's pixel is from the image's centre, in metres at the ball."""
    return 3 * np.linalg.norm(points[:, :2], axis=1) / points[:, 2]


@pytest.fixture(scope='module')
def clean():
    return see()


def test_a_faultless_camera_sees_the_near_surface(clean):
    assert np.linalg.norm(clean - [0, 0, 3], axis=1) == pytest.approx(RADIUS, abs=0.02)
    assert clean[:, 2].max() <= 3
    assert len(clean) == pytest.approx(np.pi * (RADIUS / 0.01) ** 2, rel=0.03)
    assert len(see(pixel=0.02)) == pytest.approx(len(clean) / 4, rel=0.05)


@pytest.mark.parametrize(
    ('view', 'expected'),
    [
        ({}, [0.2, -0.4, 2.4]),
        ({'yaw': np.pi / 2}, [-0.6, -0.4, 2.8]),
        ({'pitch': np.pi / 2}, [0.2, 0.6, 2.6]),
        ({'roll': np.pi / 2}, [-0.4, -0.2, 2.4]),
        ({'distance': 2.0, 'aim': 1.4}, [0.2, 0, 1.4]),
    ],
)
def test_x_is_right_y_down_and_z_away(view, expected):
    place = np.array([0.2, 1.4, 0.6])
    assert Camera(**view).to_own_axes(place) == pytest.approx(expected, abs=1e-6)
    assert see([place], 0.03, **view).mean(axis=0) == pytest.approx(expected, abs=0.03)


def test_a_near_ball_hides_a_far_one(clean):
    assert np.array_equal(see([MIDDLE - [0, 0, 1], MIDDLE]), clean)


def test_it_sees_only_between_two_heights():
    heights = 1 - see(lowest=0.9, highest=1.2)[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx((0.9, 1.2), abs=0.01)


def test_noise_is_rough_and_ripple_is_smooth(clean):
    noise, ripple = (see(**{fault: 0.02})[:, 2] - clean[:, 2] for fault in ('noise', 'ripple'))
    assert noise.std() == pytest.approx(0.02, rel=0.1)
    assert 0.005 < np.abs(ripple).max() < 0.05
    assert np.median(np.abs(np.diff(ripple))) < 0.2 * np.median(np.abs(np.diff(noise)))


def test_depths_come_in_steps():
    depths = np.unique(see(depth_step=0.05)[:, 2])
    assert len(depths) > 3 and np.diff(depths) == pytest.approx(0.05, abs=1e-5)


def test_a_wrong_gain_stretches_depth_alone(clean):
    expected = (clean - [0, 0, 3]) * [1, 1, 1.5] + [0, 0, 3]
    assert see(depth_gain=1.5) == pytest.approx(expected, abs=1e-5)


def test_a_halo_widens_the_outline():
    assert from_axis(see(halo=0.05)).max() == pytest.approx(RADIUS + 0.05, abs=0.01)


def test_only_edges_are_lost(clean):
    kept = see(lost_edges=1.0)
    assert from_axis(kept).max() < from_axis(clean).max() - 0.005
    assert (from_axis(kept) < 0.25).sum() == (from_axis(clean) < 0.25).sum()


def test_only_edges_fly_and_they_fly_away(clean):
    shifts = see(flying_edges=1.0)[:, 2] - clean[:, 2]
    assert shifts.min() == 0 and shifts.max() > 0.1
    assert from_axis(clean)[shifts > 0].min() > RADIUS - 0.02


def test_holes_take_some_of_a_parts_pixels(clean):
    assert set() < set(map(tuple, see(holes=1.0))) < set(map(tuple, clean))
