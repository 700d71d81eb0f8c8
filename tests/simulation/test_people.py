"""Invented actions, their performers, and whole takes."""

import dataclasses
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fourdet.simulation import (
    JOINTS,
    Body,
    Camera,
    Take,
    invent_action,
    perform,
    poses,
    similar_action,
)
from tests.helpers import ROOT, run

PELVIS, HEAD = JOINTS.index('pelvis'), JOINTS.index('head')
LIMBS = [('shoulder', 'elbow'), ('elbow', 'hand'), ('hip', 'knee'), ('knee', 'foot')]
BONES = [('pelvis', 'neck'), ('neck', 'head')]
BONES += [(f'{side} {a}', f'{side} {b}') for side in ('left', 'right') for a, b in LIMBS]


def take_of(seed):
    rng = np.random.default_rng(seed)
    action = invent_action(rng)
    return Take.draw(similar_action(action, rng) if seed % 2 else action, rng)


def joints_in_the_room(take, frames=8):
    return take.body.joints(
        take.performance.poses(np.linspace(0, take.performance.duration, frames))
    )


@pytest.fixture(scope='module')
def takes():
    return list(map(take_of, range(400)))


def test_a_seed_decides_the_take():
    first, again, other = (take_of(seed).record() for seed in (1, 1, 3))
    assert len(first.video) == len(take_of(1)) == len(first.joints)
    assert all(map(np.array_equal, first.video, again.video))
    assert np.array_equal(first.joints, again.joints)
    assert not np.array_equal(first.video[0], other.video[0])


def test_chosen_frames_show_the_same_moments():
    take, frames = take_of(0), np.array([1, 1, 0])
    whole, part = take.record(), take.record(frames)
    assert np.allclose(part.joints, whole.joints[frames])
    assert np.array_equal(part.video.timestamps, whole.video.timestamps[frames])


def test_true_joints_lie_on_the_recorded_body(takes):
    gaps = []
    for take in takes[:40]:
        view = {key: getattr(take.camera, key) for key in ('yaw', 'pitch', 'roll', 'depth_gain')}
        footage = dataclasses.replace(take, camera=Camera(**view)).record(np.arange(2))
        for points, joints in zip(footage.video, footage.joints, strict=True):
            # The camera sees each joint within the outline, and at most a body's depth behind it.
            in_image = cdist(joints[:, :2] / joints[:, 2:], points[:, :2] / points[:, 2:])
            assert (in_image.min(axis=1) * joints[:, 2]).max() < 0.05
            gaps.append(cdist(joints, points).min(axis=1))
    assert np.median(gaps) < 0.1 and np.max(gaps) < 0.5


def test_standard_joints_ignore_the_camera_and_the_height():
    take = take_of(0)
    body = dataclasses.replace(take.body, height=take.body.height * 0.7)
    other = dataclasses.replace(take, body=body, camera=Camera(yaw=1.0))
    assert np.allclose(take.record().standard_joints, other.record().standard_joints)


def test_bones_keep_their_lengths(takes):
    starts, ends = ([JOINTS.index(bone[end]) for bone in BONES] for end in (0, 1))
    checked = 0
    for joints in map(joints_in_the_room, takes):
        lengths = np.linalg.norm(joints[:, starts] - joints[:, ends], axis=2)
        # A joint that would sink into the floor is lifted, which shortens its bones.
        is_clear = np.minimum(joints[:, starts, 1], joints[:, ends, 1]) > 0.05
        for bone, clear in zip(lengths.T, is_clear.T, strict=True):
            if clear.any():
                checked += 1
                assert np.ptp(bone[clear]) < 1e-3
    assert checked > 0.9 * len(BONES) * len(takes)


def test_people_walk_sit_and_fall(takes):
    joints = np.array([joints_in_the_room(take) / take.body.height for take in takes])
    pelvis, head = joints[:, :, PELVIS], joints[:, :, HEAD, 1]
    upright = head - pelvis[..., 1] > 0.3
    travel = np.linalg.norm(pelvis[:, -1] - pelvis[:, 0], axis=1)
    walks = (travel > 0.5) & (head.min(axis=1) > 0.75)
    seated = upright & (pelvis[..., 1] < 0.35)
    sits_down, falls = ~seated[:, 0] & seated[:, -1], (head[:, 0] > 0.75) & (head[:, -1] < 0.3)
    assert walks.any() and sits_down.any() and seated.all(axis=1).any() and falls.any()
    assert (head.min(axis=1) > 0.75).mean() > 0.5


def test_cameras_see_the_side_the_top_and_the_upper_body(takes):
    yaw, pitch, lowest = np.array(
        [(t.camera.yaw, t.camera.pitch, t.camera.lowest / t.body.height) for t in takes]
    ).T
    assert (np.abs(yaw) > 1.2).any() and (pitch > 0.8).any() and (lowest > 0.4).any()
    assert np.median(np.abs(yaw)) < 0.5


def test_performances_of_one_action_are_more_alike_than_those_of_two():
    rng, body = np.random.default_rng(0), Body.draw(np.random.default_rng(0))

    def motion(action):
        return joints_in_the_room(Take(perform(action, rng), body, Camera())).ravel()

    actions = [invent_action(rng) for _ in range(60)]
    distances = cdist(list(map(motion, actions)), list(map(motion, actions)))
    assert 0 < np.median(distances.diagonal()) < 0.8 * np.median(distances)


def test_a_mirrored_pose_has_mirrored_joints(takes):
    names = [{'left': 'right', 'right': 'left'}.get(n.split()[0], '') for n in JOINTS]
    swapped = [
        JOINTS.index(f'{side} {name.split()[1]}' if side else name)
        for side, name in zip(names, JOINTS, strict=True)
    ]
    for take in takes[:50]:
        keys = take.performance.keys
        mirrored = take.body.joints(poses.mirrored(keys))[:, swapped] * [-1, 1, 1]
        assert np.allclose(mirrored, take.body.joints(keys))


def test_every_seed_shows_a_person():
    for seed in range(2000):
        take = take_of(seed)
        footage = take.record(np.array([0, len(take) // 2, len(take) - 1]))
        points = np.concatenate(list(footage.video))
        assert len(points) > 30 and np.isfinite(points).all(), seed
        assert np.isfinite(footage.joints).all() and points[:, 2].min() > 0, seed


def test_the_simulator_needs_no_torch():
    code = (
        'import sys, numpy\n'
        'from fourdet.simulation import Take, invent_action\n'
        'rng = numpy.random.default_rng(0)\n'
        'Take.draw(invent_action(rng), rng).record()\n'
        'print({"torch", "mmengine"} & sys.modules.keys())'
    )
    assert run(sys.executable, '-c', code, cwd=ROOT).strip() == 'set()'
