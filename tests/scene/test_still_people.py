"""People who keep still for most of a long recording. The figures and the room are synthetic."""

from functools import cache

import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.runtime.subjects import SceneStage
from fourdet.scene import SceneSettings, SceneTracker, find_subjects
from tests.scene import figures
from tests.scene.figures import CAMERA, FLOOR, FPS, agreement, figure, film, walking, waving

NOTHING = np.full(len(figures.RAYS), np.inf)
# Every tenth frame is a key frame, from the first to the last.
FRAMES = 231


@cache
def shot(*people):
    """Eight frames of the same figures, each with different noise."""
    return list(zip(*film(*([figure(*person)] * 8 for person in people), count=8), strict=True))


def recording(still, moments):
    """Images and true labels of the still shot, with films inserted at the given frames."""
    frames = [still[place % len(still)] for place in range(FRAMES)]
    for start, (images, truths) in moments.items():
        frames[start : start + len(images)] = zip(images, truths, strict=True)
    return tuple(zip(*frames, strict=True))


def find(images):
    return find_subjects(images, fps=FPS, intrinsics=CAMERA, strict=True).subjects


def test_two_people_who_each_move_once_between_key_frames():
    left, right = [figure(-1.0)] * 7, [figure(0.4)] * 7
    moments = {1: film(waving(7, x=-1.0), right), 222: film(left, waving(7, x=0.4))}
    images, truths = recording(shot((-1.0,), (0.4,)), moments)
    subjects = find(images)
    assert [(x.first_frame, x.last_frame) for x in subjects] == [(0, FRAMES - 1)] * 2
    assert min(min(agreement(x, truths, person)) for person, x in enumerate(subjects)) > 0.95


def test_a_person_who_shifts_while_acting_keeps_their_resting_pose():
    images, truths = recording(shot((0.0,)), {118: film(waving(6, x=0.05, z=2.64))})
    (subject,) = find(images)
    assert min(agreement(subject, truths)) > 0.95


def test_a_person_who_walks_in_and_stays():
    images, truths = recording(shot((0.0,)), {0: film([NOTHING, *walking(-1.8, 0, 8)])})
    (subject,) = find(images)
    assert subject.last_frame == FRAMES - 1 and min(agreement(subject, truths)) > 0.95


def test_glitches_and_a_passer_by_make_no_subject_of_the_furniture():
    glitch = film([figures.box((0.1, -0.3, 3.1), (0.6, 0.1, 3.5))] * 2)  # It touches the cupboard.
    images, truths = recording(shot(), {43: glitch, 151: film(walking(1.2, -1.2, 9, z=3.2))})
    (subject,) = find(images)
    assert (subject.first_frame, subject.last_frame) == (151, 159)
    assert agreement(subject, truths)[0] > 0.95


def test_a_stream_follows_a_still_person_for_its_whole_memory_and_finds_them_again():
    tracker, still = SceneTracker(SceneSettings(memory=12), CAMERA), shot((0.0,))
    time = 0.0

    def follows(frames, rate):
        nonlocal time
        for image, _ in frames:
            labels = tracker.push(image, time := time + 1 / rate).ravel()
        return (labels[frames[-1][1] == 0] >= 0).mean() > 0.95

    wave = list(zip(*film(waving(7)), strict=True))
    assert not follows(still * 4, 3)
    assert follows(wave, FPS)
    assert follows(still * 4, 3)
    assert not follows(still * 3, 3)
    assert follows(wave, FPS)


def test_motion_without_a_subject_is_never_silent():
    toy = [figures.box((x, FLOOR - 0.5, 2.6), (x + 0.17, FLOOR - 0.35, 2.62)) for x in np.r_[:1:8j]]
    images, _ = film(toy)
    with pytest.warns(UserWarning, match='--empty-scene'):
        assert find_subjects(images, fps=FPS, intrinsics=CAMERA).subjects == []
    reader = RecordingReader(FPS, intrinsics=CAMERA)
    with pytest.raises(FourdetError, match='--empty-scene'):
        list(
            SceneStage(SceneSettings(), reader, None).subjects(reader.read(np.stack(images)), None)
        )
    assert (
        len(find_subjects(images, SceneSettings(min_cells=8), fps=FPS, intrinsics=CAMERA).subjects)
        == 1
    )


def test_a_radars_few_points_are_not_called_an_empty_room():
    echoes = np.random.default_rng(0).normal((0, 2, 0), 0.3, (20, 6, 3))
    with pytest.raises(FourdetError, match='--scene'):
        find_subjects(echoes, fps=FPS, strict=True)
